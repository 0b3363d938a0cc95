"""Ways to run the chunked model. Each has `predict`, and most have `train`."""

from pathlib import Path

import numpy as np
import torch
import transformers

import clarity_bench as cb
from clarity_bench.runner.device import autocast
from clarity_bench.runner.loading import load_encoder
from clarity_bench.runner.model import USUAL_TEXT
from clarity_bench.runner.tokens import Tokenizer
from clarity_chunked.model import Chunked, windows
from clarity_chunked.settings import PAPER


def batches(things):
    return [things[n : n + PAPER.batch_size] for n in range(0, len(things), PAPER.batch_size)]


class Runner:
    def __init__(self, folder, tasks, device, precision, **changes):
        settings = PAPER.override({"encoder": folder, "precision": precision, **changes})
        self.model = Chunked(settings, tasks, cb.Context(device, Path(folder), Path(folder)))
        self.model._build(folder, precision)
        self.model.tokenize = Tokenizer(folder)  # one that remembers nothing, like the others'
        if settings.int8:
            self.model.network.warm_up(self.model.tokenize(*USUAL_TEXT, limit=64))
        self.model.stats = {task.name: np.ones(len(task.labels)) for task in tasks}
        self.trainer = None

    def train(self, split):
        self.trainer = self.trainer or self.model._trainer(split, split.take([]))
        for batch in map(split.take, batches(range(len(split)))):
            send = self.model.network.encoder.send
            targets = {task: send(batch.labels(task)) for task in self.model.tasks}
            self.trainer.step(1, self.model._encode_all(batch.examples), targets)

    def predict(self, split):
        self.model.predict(split.examples)


class Stock(torch.nn.Module):
    """The model on transformers as it ships, with windows padded to `width` or to the longest."""

    def __init__(self, folder, tasks, width=None):
        super().__init__()
        self.tasks, self.width = [task.name for task in tasks], width
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.encoder = load_encoder(folder)
        self.dropout = torch.nn.Dropout(PAPER.dropout)
        size = self.encoder.config.hidden_size
        self.heads = torch.nn.ModuleList(torch.nn.Linear(size, len(t.labels)) for t in tasks)

    def rows(self, split):
        texts = [f"Question: {each.question}\nAnswer: {each.answer}" for each in split.examples]
        labels = zip(*(split.labels(task).tolist() for task in self.tasks), strict=True)
        ids = self.tokenizer(texts, verbose=False).input_ids
        return [{"input_ids": each, "labels": gold} for each, gold in zip(ids, labels, strict=True)]

    def collate(self, rows):
        cut = [
            [
                row["input_ids"][span]
                for span in windows(len(row["input_ids"]), PAPER.window, PAPER.stride)
            ]
            for row in rows
        ]
        padded = self.tokenizer.pad(
            {"input_ids": [window for each in cut for window in each]},
            padding="max_length" if self.width else "longest",
            max_length=self.width,
            return_tensors="pt",
        )
        counts, labels = list(map(len, cut)), [row["labels"] for row in rows]
        return {**padded, "counts": torch.tensor(counts), "labels": torch.tensor(labels)}

    def forward(self, input_ids, attention_mask, counts, labels):
        first = self.encoder(input_ids=input_ids, attention_mask=attention_mask)[0][:, 0]
        pooled = self.dropout(torch.stack([each.amax(0) for each in first.split(counts.tolist())]))
        logits = [head(pooled) for head in self.heads]
        loss = sum(map(torch.nn.functional.cross_entropy, logits, labels.T))
        return {"loss": loss, "logits": torch.cat(logits, dim=1)}


class Published:
    """Every window padded to 512, gradient checkpointing, and AdamW that isn't fused."""

    def __init__(self, folder, tasks, device, precision):
        self.device, self.precision = device, precision
        self.scaler = torch.amp.GradScaler(device.kind, enabled=precision == "fp16")
        self.model = Stock(folder, tasks, PAPER.window).to(device.id)
        self.model.encoder.gradient_checkpointing_enable()
        self.optimizer = torch.optim.AdamW(self.model.parameters(), PAPER.learning_rate)

    def losses(self, split):
        for rows in batches(self.model.rows(split)):
            inputs = {k: each.to(self.device.id) for k, each in self.model.collate(rows).items()}
            with autocast(self.device, self.precision):
                loss = self.model(**inputs)["loss"]
            yield loss

    def train(self, split):
        self.model.train()
        for loss in self.losses(split):
            self.scaler.scale(loss).backward()
            self.scaler.unscale_(self.optimizer)
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), PAPER.clip)
            self.scaler.step(self.optimizer)
            self.scaler.update()
            self.optimizer.zero_grad()

    @torch.no_grad()
    def predict(self, split):
        self.model.eval()
        for loss in self.losses(split):
            loss.item()


class Configured:
    """`Trainer`, with dynamic padding, length grouping, fused AdamW and no checkpointing."""

    def __init__(self, folder, tasks, device, precision):
        self.model = Stock(folder, tasks)
        arguments = transformers.TrainingArguments(
            folder,
            num_train_epochs=1,
            per_device_train_batch_size=PAPER.batch_size,
            learning_rate=PAPER.learning_rate,
            optim="adamw_torch_fused",
            train_sampling_strategy="group_by_length",
            bf16=precision == "bf16",
            fp16=precision == "fp16",
            use_cpu=device.kind == "cpu",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            remove_unused_columns=False,
        )
        self.trainer = transformers.Trainer(self.model, arguments, self.model.collate)
        self.trainer.remove_callback(transformers.PrinterCallback)

    def train(self, split):
        self.trainer.train_dataset = self.model.rows(split)
        self.trainer.train()

    def predict(self, split):
        self.trainer.predict(self.model.rows(split))


class FirstState(torch.nn.Module):
    def __init__(self, encoder):
        super().__init__()
        self.encoder = encoder

    def forward(self, input_ids):
        return self.encoder(input_ids=input_ids)[0][:, 0]


class Onnx:
    """ONNX Runtime with all its graph optimizations, window by window and so without padding."""

    def __init__(self, folder, tasks, device, precision, int8=False):
        import onnxruntime
        from onnxruntime.quantization import quantize_dynamic

        self.model = Stock(folder, tasks).eval()
        path = Path(folder, "onnx", "model.onnx")
        path.parent.mkdir(exist_ok=True)
        torch.onnx.export(
            FirstState(self.model.encoder).eval(),
            (torch.full((1, 16), 5),),
            path,
            input_names=["ids"],
            dynamic_axes={"ids": {1: "tokens"}},
            dynamo=False,
        )
        del self.model.encoder
        if int8:
            quantize_dynamic(path, path)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        self.session = onnxruntime.InferenceSession(path, options)

    @torch.no_grad()
    def predict(self, split):
        for row in self.model.rows(split):
            ids = np.array([row["input_ids"]])
            spans = windows(ids.shape[1], PAPER.window, PAPER.stride)
            firsts = [self.session.run(None, {"ids": ids[:, span]})[0] for span in spans]
            for head in self.model.heads:
                head(torch.from_numpy(np.max(firsts, axis=0)))
