"""A local Hugging Face vision model, with access to its hidden states."""

import io
from dataclasses import dataclass, field
from typing import Any, Self

import torch
import transformers
from PIL import Image

from snapcompact.errors import InvalidInputError
from snapcompact.renderer import Sheet


@dataclass(frozen=True)
class Family:
    """Prompts are spelled out because Qwen's own processor needs torchvision, for video."""

    sheet: Sheet
    image_processor: str
    opening: str
    image: tuple[str, str, str]  # Before an image, each of its tokens, and after it.
    closing: str
    image_options: dict[str, Any] = field(default_factory=dict)


FAMILIES = {
    "qwen2_5_vl": Family(
        Sheet(1568, 1568, 28),
        "Qwen2VLImageProcessorPil",
        "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n<|im_start|>user\n",
        ("<|vision_start|>", "<|image_pad|>", "<|vision_end|>"),
        "<|im_end|>\n<|im_start|>assistant\n",
    ),
    # SmolVLM sees 512 px tiles and pools 4x4 of its 16 px patches into a token.
    "idefics3": Family(
        Sheet(512, 512, 64, min_height_px=512),
        "Idefics3ImageProcessorPil",
        "<|im_start|>User:",
        ("<fake_token_around_image><global-img>", "<image>", "<fake_token_around_image>"),
        "<end_of_utterance>\nAssistant:",
        {"do_image_splitting": False},
    ),
}


@dataclass
class Context:
    """A carrier that the model has read. Questions continue from its cache."""

    cache: Any
    length: int
    patch_states: torch.Tensor  # Layer, image token, width. Layer 0 is the decoder's input.


class Reader:
    def __init__(self, model, tokenizer, image_processor) -> None:
        self.model = model.eval()
        self.tokenizer = tokenizer
        self.image_processor = image_processor
        self.family = FAMILIES[model.config.model_type]

    @classmethod
    def load(cls, name: str) -> Self:
        kind = transformers.AutoConfig.from_pretrained(name).model_type
        if kind not in FAMILIES:
            raise InvalidInputError(f"{name} is a {kind} model; use Qwen2.5-VL or SmolVLM")
        device = torch.accelerator.current_accelerator(check_available=True)
        model = transformers.AutoModelForImageTextToText.from_pretrained(
            name, dtype=torch.bfloat16 if device else torch.float32
        )
        return cls(
            model.to(device or "cpu"),
            transformers.AutoTokenizer.from_pretrained(name),
            getattr(transformers, FAMILIES[kind].image_processor).from_pretrained(name),
        )

    def tokens_under(self, box: tuple[int, int, int, int]) -> list[int]:
        """The image tokens of a page that cover a box given as left, top, width and height."""
        left, top, width, height = box
        patch = self.family.sheet.patch_px
        return [
            row * (self.family.sheet.width_px // patch) + column
            for row in range(top // patch, (top + height - 1) // patch + 1)
            for column in range(left // patch, (left + width - 1) // patch + 1)
        ]

    def inputs(self, carrier: str | list[bytes], rest: str = "") -> dict[str, torch.Tensor]:
        """The model's arguments for a prompt that opens with text or with PNG pages."""
        if isinstance(carrier, str):
            return {"input_ids": self._encode(self.family.opening + carrier + rest)}
        pages = [Image.open(io.BytesIO(png)).convert("RGB") for png in carrier]
        before, token, after = self.family.image
        area = self.family.sheet.patch_px**2
        images = "".join(before + token * (p.width * p.height // area) + after for p in pages)
        ids = self._encode(self.family.opening + images + rest)
        pixels = self.image_processor(
            [pages], do_resize=False, return_tensors="pt", **self.family.image_options
        )
        inputs = {"input_ids": ids, **pixels.to(self.model.device)}
        if "image_grid_thw" in inputs:  # Qwen numbers image tokens in two dimensions.
            inputs["mm_token_type_ids"] = (ids == self.model.config.image_token_id).int()
        return inputs

    @torch.inference_mode()
    def read(self, carrier: str | list[bytes]) -> Context:
        inputs = self.inputs(carrier)
        if hasattr(self.model.model, "rope_deltas"):  # Qwen keeps the last image's positions.
            self.model.model.rope_deltas = None
        output = self.model(**inputs, output_hidden_states=True, use_cache=True, logits_to_keep=1)
        is_image = inputs["input_ids"][0] == self.model.config.image_token_id
        states = torch.stack([layer[0, is_image] for layer in output.hidden_states])
        return Context(output.cache, len(is_image), states)

    @torch.inference_mode()
    def ask(self, context: Context, question: str, *, max_tokens: int = 16):
        """Each layer's state at the last prompt token, and the greedy answer.

        `context` must be the one read last.
        """
        ids = self._encode(question + self.family.closing)
        output = self.model(input_ids=ids, cache=context.cache, output_hidden_states=True)
        states = torch.stack([layer[0, -1] for layer in output.hidden_states])
        answer = []
        while len(answer) < max_tokens:
            token = output.logits[:, -1:].argmax(-1)
            if token.item() == self.tokenizer.eos_token_id:
                break
            answer.append(token.item())
            output = self.model(input_ids=token, cache=context.cache)
        context.cache.crop(context.length - context.cache.get_seq_length())
        text = self.tokenizer.decode(answer, skip_special_tokens=True)
        return states.cpu().double().numpy(), text

    @torch.inference_mode()
    def lens(self, states: torch.Tensor) -> torch.Tensor:
        """The vocabulary probabilities that each layer's states would give as the last layer's."""
        # Transformers returns the last layer with the final norm already applied.
        normed = torch.cat([self.model.get_decoder().norm(states[:-1]), states[-1:]])
        return self.model.lm_head(normed).float().softmax(-1).cpu()

    def _encode(self, text: str) -> torch.Tensor:
        encoded = self.tokenizer(text, add_special_tokens=False, return_tensors="pt")
        return encoded["input_ids"].to(self.model.device)
