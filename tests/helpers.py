import json
from pathlib import Path

import clarity_bench as cb
from clarity_bench.base.hardware import cpu

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "harness" / "clarity_bench" / "data" / "sample"
ARCHITECTURES = {
    "roberta": {"max_position_embeddings": 130, "type_vocab_size": 1},
    "xlm-roberta": {"max_position_embeddings": 130, "type_vocab_size": 1},
    "bert": {"max_position_embeddings": 128},
    "electra": {"max_position_embeddings": 128, "embedding_size": 16},
    "modernbert": {"local_attention": 8, "global_attn_every_n_layers": 2, "num_hidden_layers": 3},
    "deberta-v2": {"relative_attention": True, "conv_kernel_size": 3},
    "deberta-v3": {
        "relative_attention": True,
        "position_buckets": 16,
        "position_biased_input": False,
        "pos_att_type": ["p2c", "c2p"],
        "share_att_key": True,
    },
    "distilbert": {"hidden_dim": 32},
    "llama": {},
    "nli": {"id2label": {0: "ENTAILMENT", 1: "CONTRADICTION", 2: "NEUTRAL"}},
}
ENCODERS = [name for name in ARCHITECTURES if name not in ("nli", "llama")]


def make_encoder(architecture, folder):
    """A real model and tokenizer, tiny and with random weights."""
    import torch
    import transformers as hf
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    special = ["<s>", "<pad>", "</s>", "<unk>"]
    splitter = pre_tokenizers.Whitespace()
    words = {word for word, _ in splitter.pre_tokenize_str((SAMPLE / "train.jsonl").read_text())}
    vocabulary = {word: index for index, word in enumerate([*special, *sorted(words)])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    tokenizer.pre_tokenizer = splitter
    tokenizer.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 0))
    names = dict(zip(["cls_token", "pad_token", "sep_token", "unk_token"], special, strict=True))
    hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **names).save_pretrained(folder)

    sizes = {
        "vocab_size": len(vocabulary),
        "hidden_size": 16,
        "intermediate_size": 32,
        "num_attention_heads": 2,
        "num_hidden_layers": 2,
        "initializer_range": 0.3,  # large enough for attention to matter
        "pad_token_id": 1,
        **dict.fromkeys(["bos_token_id", "cls_token_id"], 0),
        **dict.fromkeys(["eos_token_id", "sep_token_id"], 2),
    }
    kind = {"deberta-v3": "deberta-v2", "nli": "bert"}.get(architecture, architecture)
    config = hf.AutoConfig.for_model(kind, **sizes | ARCHITECTURES[architecture])
    torch.manual_seed(0)
    auto = hf.AutoModelForSequenceClassification if architecture == "nli" else hf.AutoModel
    auto.from_config(config).save_pretrained(folder)


def new_model(system, settings, profile="quick", device=None):
    """A system's model on the sample's tasks, outside any run."""
    from clarity_bench.runs.plan import make_plan

    workspace = cb.Workspace("sample")
    plan = make_plan(system, profile, settings, workspace, device or cpu())
    job = plan.jobs("dev")[0]
    return job.new_model(workspace.store, plan.device)


def sets(settings):
    return [f"--set={name}={value}" for name, value in settings.items()]


def probabilities(run, task="clarity"):
    return run.items.predictions[task].probabilities


def edit_rows(path, change):
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    change(rows)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def plugin(name, body="pass", base="Majority"):
    """The source of a plugin whose model is the majority baseline with `body` added."""
    return f"""
import numpy as np
import clarity_bench as cb
from clarity_baselines.majority import Majority

class Mine({base}):
    {body}

@cb.hookimpl
def bench_systems():
    return [cb.System({name!r}, "For a test", __name__ + ":Mine")]
"""


def chunked(settings, split="dev", **options):
    workspace = cb.Workspace("sample", runs_dir=options.pop("runs_dir", None))
    options |= {"profile": "quick", "device": "cpu", "workspace": workspace}
    return cb.run("chunk-maxpool", split, settings=settings, **options)
