"""Vision-language models of several families, with small random weights and their real processors."""

import miniature
import torch
import transformers as hf
from tokenizers import processors

SMALL = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
TEXT = SMALL | {"eos_token_id": 1, "pad_token_id": 0, "bos_token_id": 0, "initializer_range": 0.1}
VISION = SMALL | {"initializer_range": 0.3}


def template(image):
    """Ends each turn with </s>, and opens an answer with "shows"."""
    parts = "{% for part in turn.content %}{{ part.text if part.type == 'text' else '" + image + " ' }}{% endfor %}"
    turns = "{% for turn in messages %}{{ 'shows ' if turn.role == 'assistant' }}" + parts + "</s>{% endfor %}"
    return turns + "{{ 'shows' if add_generation_prompt }}"


def tokenizer_with(**named):
    plain = miniature.word_piece_tokenizer()
    plain.backend_tokenizer.post_processor = processors.TemplateProcessing(single="$A")
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=plain.backend_tokenizer, extra_special_tokens=named, **plain.special_tokens_map
    )


def smolvlm(widths=None, **marks):
    tokenizer, widths = tokenizer_with(image_token="<image>", **marks), widths or {}
    images = hf.Idefics3ImageProcessor(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    processor = hf.Idefics3Processor(images, tokenizer, image_seq_len=4, chat_template=template("<image>"))
    config = hf.Idefics3Config(
        vision_config=VISION | widths | {"image_size": 32, "patch_size": 8},
        text_config=TEXT | widths | {"model_type": "llama", "vocab_size": len(tokenizer)},
        image_token_id=tokenizer.image_token_id,
        scale_factor=2,
        pad_token_id=0,
    )
    return hf.Idefics3ForConditionalGeneration(config), processor


def qwen():
    marks = {"vision_start_token": "<|vision_start|>", "vision_end_token": "<|vision_end|>"}
    tokenizer = tokenizer_with(image_token="<|image_pad|>", video_token="<|video_pad|>", **marks)
    images = hf.Qwen2VLImageProcessor(size={"shortest_edge": 256, "longest_edge": 1024}, patch_size=8)
    chat = template("<|vision_start|><|image_pad|><|vision_end|>")
    processor = hf.Qwen3VLProcessor(images, tokenizer, hf.Qwen3VLVideoProcessor(), chat_template=chat)
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1], "mrope_interleaved": True}
    vision = {"depth": 2, "num_heads": 4, "patch_size": 8, "out_hidden_size": 32, "num_position_embeddings": 16}
    config = hf.Qwen3VLConfig(
        vision_config=vision | {"hidden_size": 32, "intermediate_size": 48, "deepstack_visual_indexes": [0, 1]},
        text_config=TEXT
        | {"vocab_size": len(tokenizer), "num_key_value_heads": 2, "head_dim": 8, "rope_parameters": rope},
        **{f"{name}_id": getattr(tokenizer, f"{name}_id") for name in ("image_token", "video_token", *marks)},
    )
    return hf.Qwen3VLForConditionalGeneration(config), processor


def gemma():
    tokenizer = tokenizer_with(image_token="<soft>", boi_token="<start>", eoi_token="<end>")
    images = hf.Gemma3ImageProcessor(size={"height": 32, "width": 32})
    processor = hf.Gemma3Processor(images, tokenizer, chat_template=template("<start>"), image_seq_length=4)
    config = hf.Gemma3Config(
        vision_config=VISION | {"image_size": 32, "patch_size": 8, "vision_use_head": False},
        text_config=TEXT | {"vocab_size": len(tokenizer), "num_key_value_heads": 2, "head_dim": 8},
        tie_word_embeddings=False,
        mm_tokens_per_image=4,
        **{f"{name}_index": getattr(tokenizer, f"{name}_id") for name in ("image_token", "boi_token", "eoi_token")},
    )
    model = hf.Gemma3ForConditionalGeneration(config)
    torch.nn.init.normal_(model.model.multi_modal_projector.mm_input_projection_weight)
    return model, processor


def blip():
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[DEC]", ".", "-", "x", "ray", *miniature.vocabulary()]
    tokenizer = hf.BertTokenizer(vocab={word: index for index, word in enumerate(words)})
    text = TEXT | {"vocab_size": len(words), "bos_token_id": 5, "sep_token_id": 3, "encoder_hidden_size": 32}
    config = hf.BlipConfig(vision_config=VISION | {"image_size": 32, "patch_size": 8}, text_config=text)
    processor = hf.BlipProcessor(hf.BlipImageProcessor(size={"height": 32, "width": 32}), tokenizer)
    return hf.BlipForConditionalGeneration(config), processor


def git():
    """It has no chat template, takes only pixels, and puts the image before the tokens."""
    tokenizer = miniature.word_piece_tokenizer()
    vision = VISION | {"image_size": 32, "patch_size": 8}
    config = hf.GitConfig(vision_config=vision, vocab_size=len(tokenizer), **TEXT)
    images = hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size={"height": 32, "width": 32})
    return hf.GitForCausalLM(config), hf.GitProcessor(images, tokenizer)


def blip2():
    """Its language model is an encoder and a decoder."""
    tokenizer = miniature.word_piece_tokenizer()
    processor = hf.Blip2Processor(hf.BlipImageProcessor(size={"height": 32, "width": 32}), tokenizer, 4)
    config = hf.Blip2Config(
        vision_config=VISION | {"image_size": 32, "patch_size": 8},
        qformer_config=VISION,
        text_config=miniature.t5(len(tokenizer)).config,
        num_query_tokens=4,
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
    )
    return hf.Blip2ForConditionalGeneration(config), processor


FAMILIES = {make.__name__: make for make in (smolvlm, qwen, gemma, blip, git, blip2)}


# The 4-bit kernel of a CPU with AVX512-BF16 takes only widths that divide by 64.
OTHERS = {"wide": lambda: smolvlm({"hidden_size": 64, "intermediate_size": 64})}


def save(family, folder):
    torch.manual_seed(0)
    for each in (FAMILIES | OTHERS)[family]():
        each.save_pretrained(folder)
    return folder
