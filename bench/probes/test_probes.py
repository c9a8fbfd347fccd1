"""Needs the `probes` extra, so it is outside the default run: `pytest bench/probes`."""

import io

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from PIL import Image, ImageDraw

from bench.probes import carriers, lens
from bench.probes.reader import FAMILIES, Reader

TEXT = {
    "vocab_size": 300,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "initializer_range": 0.3,
    "bos_token_id": 0,
    "eos_token_id": 0,
    "pad_token_id": 0,
}


def byte_tokenizer(special):
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    core = tokenizers.Tokenizer(tokenizers.models.BPE({c: i for i, c in enumerate(alphabet)}, []))
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.add_special_tokens(special)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core)


def tiny_qwen():
    tokenizer = byte_tokenizer(list(FAMILIES["qwen2_5_vl"].image))
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}
    vision = {"hidden_size": 16, "intermediate_size": 16, "out_hidden_size": 32}
    config = transformers.Qwen2_5_VLConfig(
        text_config=TEXT | {"rope_parameters": rope},
        vision_config=vision | {"depth": 1, "num_heads": 2, "fullatt_block_indexes": []},
        vision_start_token_id=256,
        image_token_id=257,
        vision_end_token_id=258,
    )
    model = transformers.Qwen2_5_VLForConditionalGeneration(config)
    mixers = [block.attn.proj for block in model.model.visual.blocks]
    return Reader(model, tokenizer, transformers.Qwen2VLImageProcessorPil()), mixers


def tiny_smolvlm():
    vision = {"hidden_size": 16, "intermediate_size": 16, "image_size": 512, "patch_size": 16}
    config = transformers.Idefics3Config(
        text_config=TEXT | {"model_type": "llama"},
        vision_config=vision | {"num_hidden_layers": 1, "num_attention_heads": 2},
        scale_factor=4,
        image_token_id=256,
        pad_token_id=0,
    )
    model = transformers.Idefics3ForConditionalGeneration(config)
    processor = transformers.Idefics3ImageProcessorPil(max_image_size={"longest_edge": 512})
    mixers = [layer.self_attn.out_proj for layer in model.model.vision_model.encoder.layers]
    return Reader(model, byte_tokenizer(["<image>"]), processor), mixers


@pytest.fixture(scope="module", params=[tiny_qwen, tiny_smolvlm])
def reader(request):
    """Random weights. With the encoder's attention off, a token depends on its own pixels only."""
    torch.manual_seed(0)
    reader, mixers = request.param()
    for mixer in mixers:
        torch.nn.init.zeros_(mixer.weight)
    return reader


def page(reader, look):
    target = lens.Target("Some words come first. " * 9 + "Then Warsaw and the rest.", "Warsaw")
    layout = lens.place(target, look, reader.family.sheet)
    return layout.draw([0])[0], layout.boxes(0, target.word)


@pytest.mark.parametrize("condition", lens.CONDITIONS)
def test_painting_over_a_word_changes_exactly_the_tokens_under_it(reader, condition):
    png, boxes = page(reader, lens.CONDITIONS[condition])
    image = Image.open(io.BytesIO(png)).convert("RGB")
    for left, top, width, height in boxes:
        ImageDraw.Draw(image).rectangle((left, top, left + width - 1, top + height - 1), "red")
    image.save(painted := io.BytesIO(), "PNG")
    before, after = (reader.read([p]).patch_states[0] for p in (png, painted.getvalue()))
    changed = (before != after).any(-1).nonzero().flatten().tolist()
    assert changed == sorted({token for box in boxes for token in reader.tokens_under(box)})


def test_asking_from_the_cache_equals_reading_the_whole_prompt(reader):
    for carrier in ([page(reader, lens.CONDITIONS["aligned 1x1"])[0]], "Plain text."):
        context = reader.read(carrier)
        reader.ask(context, "An earlier question?")
        states, _ = reader.ask(context, "Who?")
        with torch.inference_mode():
            inputs = reader.inputs(carrier, "Who?" + reader.family.closing)
            whole = reader.model(**inputs, output_hidden_states=True)
        np.testing.assert_allclose(states[-1], whole.hidden_states[-1][0, -1], atol=1e-3)
        last_layer = reader.lens(torch.tensor(states).float())[-1]
        np.testing.assert_allclose(last_layer, whole.logits[0, -1].softmax(-1), atol=1e-3)


def test_compare_ignores_a_carriers_offset_and_sees_unrelated_states():
    text, unrelated = np.random.default_rng(0).normal(size=(2, 3, 12, 400))
    shifted = carriers.compare(text, 3 * text + 50)
    for key in ("matched", "retrieval", "geometry"):
        np.testing.assert_allclose(shifted[key], 1)
    assert abs(carriers.compare(text, unrelated)["matched"]).max() < 0.1


def test_lock_on_is_the_first_layer_whose_top_token_is_a_fragment():
    probabilities = torch.tensor([[[0.6, 0.4]], [[0.3, 0.7]], [[0.1, 0.9]]])
    found = lens.score(probabilities, [1])
    assert (found["lock_on_layer"], found["peak"]) == (1, 0.9)
    assert lens.score(probabilities[:1], [1])["lock_on_layer"] is None
