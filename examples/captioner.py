"""A captioner that guided decoding can steer.

harness eval --system from_tags --plugin examples/captioner.py
harness eval --system tuples_dmm --captioner from_tags --alpha 0.2,0.7 --plugin examples/captioner.py
"""

import harness


class FromTags(harness.Captioner):
    """Asks an untuned language model for a caption that mentions the predicted concepts."""

    name = "from_tags"

    class Options(harness.Options):
        tags: harness.TaggerRef = "knn"
        model: harness.Checkpoint = "google/flan-t5-small"

    def learns_from(self) -> list[str]:
        return ["names"]

    def fit(self, data: harness.Training) -> dict[str, str]:
        return dict(data.names)

    def load(self) -> None:
        from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

        folder = harness.locate(self.options.model)
        self.model = AutoModelForSeq2SeqLM.from_pretrained(folder).to(self.device)
        self.tokenizer = AutoTokenizer.from_pretrained(folder)

    def prompt(self, images: harness.Images) -> harness.Prompt:
        """All that dmmcs and tuples_dmm need: they search from it in place of predict."""
        names = [[self.state.get(cui, cui) for cui in tags.value] for tags in self.parts["tags"].predict(images)]
        texts = [f"Write a radiology caption about: {', '.join(each)}" for each in names]
        inputs = self.tokenizer(texts, padding=True, return_tensors="pt").to(self.device)
        return harness.Prompt(self.model, self.tokenizer, inputs, beams=3, min_tokens=5, max_tokens=30)

    def predict(self, images: harness.Images) -> list[str]:
        prompt = self.prompt(images)
        tokens = self.model.generate(
            **prompt.inputs, num_beams=prompt.beams, min_new_tokens=prompt.min_tokens, max_new_tokens=prompt.max_tokens
        )
        return [caption.strip() for caption in self.tokenizer.batch_decode(tokens, skip_special_tokens=True)]
