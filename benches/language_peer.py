"""transformers and peft on the model and the problem that language.rs put in a folder. Prints a list of figures."""

import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy
import torch
from peft import LoraConfig, get_peft_model
from tokenizers import Tokenizer
from transformers import AutoModelForImageTextToText, PreTrainedModel

PROJECTIONS = "q_proj|k_proj|v_proj|o_proj|gate_proj|up_proj|down_proj"


def load(folder: Path, dtype: torch.dtype = torch.float32) -> PreTrainedModel:
    model: PreTrainedModel = AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype)
    return model


@torch.inference_mode()
def logits(folder: Path, problem: dict[str, Any]) -> list[float]:
    """The greatest difference. The prompt is laid out and tokenized here, as the model's chat template has it."""
    image, pixels = " ", None
    if problem["grey"]:
        grey = torch.tensor(problem["grey"]) / 127.5 - 1
        side = round(len(grey) ** 0.5)
        pixels = grey.reshape(side, side).expand(1, 1, 3, side, side)
        around = "<fake_token_around_image>"
        image = around + "<global-img>" + "<image>" * problem["image_tokens"] + around
    prompt = f"<|im_start|>User:{image}{problem['question']}<end_of_utterance>\nAssistant:"
    tokens = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(prompt).ids
    theirs = load(folder)(input_ids=torch.tensor([tokens]), pixel_values=pixels).logits.flatten()
    return [float((theirs - torch.from_numpy(numpy.fromfile(folder / "logits", "<f4"))).abs().max())]


@torch.inference_mode()
def decode(folder: Path, problem: dict[str, Any]) -> list[float]:
    """Tokens a second after the prompt in f32 and in bf16, and how many of the given tokens f32 would choose."""

    def once(model: PreTrainedModel) -> tuple[float, int]:
        cache = model(input_ids=torch.tensor([problem["prompt"][:-1]]), use_cache=True).past_key_values
        same, start = 0, time.perf_counter()
        for last, given in zip(problem["prompt"][-1:] + problem["answer"], problem["answer"], strict=False):
            output = model(input_ids=torch.tensor([[last]]), past_key_values=cache, use_cache=True)
            same += int(output.logits[0, -1].argmax()) == given
        return len(problem["answer"]) / (time.perf_counter() - start), same

    runs = [[once(model) for _ in range(3)] for model in (load(folder), load(folder, torch.bfloat16))]
    return [*(statistics.median(speed for speed, _ in run) for run in runs), runs[0][0][1]]


def tune(folder: Path, problem: dict[str, Any]) -> list[float]:
    """The seconds of an epoch of LoRA on the same last layers.

    It has no adapter to train, its batches are sorted by length, and its logits are those of the answers' tokens
    and vocabulary alone.
    """
    model: Any = load(folder)
    depth = len(model.model.text_model.layers)
    layers = "|".join(str(layer) for layer in range(depth - problem["layers"], depth))
    targets = rf".*text_model\.layers\.({layers})\..*\.({PROJECTIONS})"
    tuned = get_peft_model(model, LoraConfig(r=16, lora_alpha=32, target_modules=targets))
    optimiser = torch.optim.AdamW([weight for weight in tuned.parameters() if weight.requires_grad], 1e-3)
    examples = sorted(problem["examples"], key=lambda example: len(example[0]) + len(example[1]))
    vocabulary = sorted({token for _, answer in examples for token in answer})
    head = model.lm_head.weight[vocabulary].detach()

    def padded(rows: list[list[int]], value: int) -> torch.Tensor:
        return torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], True, value)

    start = time.perf_counter()
    for first in range(0, len(examples), problem["batch"]):
        batch = examples[first : first + problem["batch"]]
        tokens = padded([prompt + answer[:-1] for prompt, answer in batch], 0)
        labels = padded([[-1] * (len(prompt) - 1) + [*map(vocabulary.index, answer)] for prompt, answer in batch], -1)
        states = model.model.text_model(input_ids=tokens, use_cache=False).last_hidden_state
        loss = torch.nn.functional.cross_entropy(states[labels >= 0] @ head.T, labels[labels >= 0])
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
    return [time.perf_counter() - start]


def main() -> None:
    torch.set_num_threads(2)
    folder = Path(sys.argv[2])
    work = {"logits": logits, "decode": decode, "tune": tune}[sys.argv[1]]
    print(json.dumps(work(folder, json.loads((folder / "problem.json").read_text()))))


if __name__ == "__main__":
    main()
