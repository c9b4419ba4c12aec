import metric_models
import pytest
import torch
from metric_support import plain_preprocess, score, settings, synthetic_captions, write_dataset
from torchvision import transforms

from harness.metrics.runtime import batching

CANDIDATES = [*synthetic_captions(1, 5), "The “mass” ﬁlls  it!\nÃ©tude", "left lung " * 60, ""]
REFERENCES = synthetic_captions(2, 8)
IMAGES = metric_models.synthetic_images(8)


def cosine(first, second):
    return max(torch.cosine_similarity(first.flatten(), second.flatten(), dim=0).item(), 0)


def test_clip_scores_equal_open_clips(cli, tmp_path, monkeypatch):
    import open_clip

    monkeypatch.setattr(batching, "IMAGES_A_PART", 5)
    model = metric_models.clip(tmp_path / "clip")
    prepare = open_clip.image_transform(32, is_train=False)

    def encode(caption):
        return model.encode_text(metric_models.open_clip_tokenizer()(["A photo depicts " + plain_preprocess(caption)]))

    fits, harmonic = [], []
    for candidate, reference, image in zip(CANDIDATES[:-1], REFERENCES, IMAGES, strict=False):
        fit = 2.5 * cosine(encode(candidate), model.encode_image(prepare(image)[None]))
        agreement = cosine(encode(candidate), encode(reference))
        fits.append(fit)
        harmonic.append(2 * fit * agreement / (fit + agreement))
    assert len(set(fits)) >= 6
    flags = [*settings("clipscore", model=tmp_path / "clip"), *settings("refclipscore", model=tmp_path / "clip")]
    scored = score(cli, write_dataset(CANDIDATES, REFERENCES, IMAGES), "--metrics", "clipscore,refclipscore", *flags)
    assert scored["clipscore"] == pytest.approx([*fits, 0], abs=1e-5)
    assert scored["refclipscore"] == pytest.approx([*harmonic, 0], abs=1e-5)
    assert "longer than the model's 77 tokens" in scored.err

    swapped = write_dataset(CANDIDATES[:1], REFERENCES[:1], IMAGES[1:2])
    expected = 2.5 * cosine(encode(CANDIDATES[0]), model.encode_image(prepare(IMAGES[1])[None]))
    assert score(cli, swapped, "--metrics", "clipscore", *flags)["clipscore"] == pytest.approx([expected], abs=1e-5)


@pytest.mark.parametrize("old_names", [False, True])
def test_similarity_equals_other_implementations_of_its_encoders(cli, tmp_path, old_names):
    encode_image, encode_text = metric_models.medimageinsight(tmp_path / "model", old_names)
    resize = transforms.Resize((64, 64), transforms.InterpolationMode.BICUBIC)
    prepare = transforms.Compose([resize, transforms.ToTensor(), transforms.Normalize(0.4, 0.2)])
    tokens = metric_models.open_clip_tokenizer()(CANDIDATES[:-1])
    expected = [2.5 * cosine(encode_text(t), encode_image(prepare(i))) for t, i in zip(tokens, IMAGES, strict=False)]
    assert len(set(expected)) >= 6 and max(expected) > 1
    flags = ["--metrics", "similarity", *settings("similarity", model=tmp_path / "model")]
    dataset = write_dataset(CANDIDATES, REFERENCES, IMAGES)
    assert score(cli, dataset, *flags)["similarity"] == pytest.approx([*expected, 0], abs=1e-5)

    config = tmp_path / "model" / "config.yaml"
    config.write_text(config.read_text().replace('"AUTOGRESSIVE": false', '"AUTOGRESSIVE": true'))
    assert "changes AUTOGRESSIVE" in score(cli, dataset, *flags, status=2).err


@pytest.mark.parametrize(("metric", "message"), [("clipscore", "not a CLIP checkpoint"), ("similarity", "is missing")])
def test_the_wrong_folder_or_no_images_is_reported(cli, tmp_path, metric, message):
    (tmp_path / "empty").mkdir()
    flags = ["--metrics", metric, *settings(metric, model=tmp_path / "empty")]
    assert message in score(cli, write_dataset(CANDIDATES, REFERENCES, IMAGES), *flags, status=2).err
    assert "needs the images" in score(cli, write_dataset(CANDIDATES, REFERENCES), *flags, status=2).err
