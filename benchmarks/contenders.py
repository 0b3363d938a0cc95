"""Three ways to train the chunked model. Each has `train` and `predict`, on the same examples."""

from pathlib import Path

import torch
import transformers

import clarity_bench as cb
from clarity_bench.runner.tokens import Tokenizer
from clarity_bench.runner.training import Trainer
from clarity_chunked.model import Chunked, windows
from clarity_chunked.settings import PAPER


def batches(things):
    return [things[n : n + PAPER.batch_size] for n in range(0, len(things), PAPER.batch_size)]


class Runner:
    def __init__(self, folder, tasks, device, **changes):
        precision = "bf16" if device.fast_bf16 else "fp32"
        settings = PAPER.override({"encoder": folder, "precision": precision, **changes})
        self.model = Chunked(settings, tasks, cb.Context(device, Path(folder), Path(folder)))
        self.model.build(folder, precision)
        self.model.tokenize = Tokenizer(folder)  # one that remembers nothing, like the others'
        self.trainer = None

    def train(self, split):
        self.model.stats = self.model.statistics(split)
        self.trainer = self.trainer or Trainer(self.model, split, split.take([]))
        for batch in map(split.take, batches(range(len(split)))):
            send = self.model.network.encoder.send
            targets = {task: send(batch.labels(task)) for task in self.model.tasks}
            self.trainer.step(1, self.model.items(batch.examples), targets)

    def predict(self, split):
        self.model.predict(split.examples)


class Stock(torch.nn.Module):
    """The model on transformers as it ships, with windows padded to `width` or to the longest."""

    def __init__(self, folder, tasks, width=None):
        super().__init__()
        self.tasks, self.width = [task.name for task in tasks], width
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.encoder = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32)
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

    def __init__(self, folder, tasks, device):
        self.device = device
        self.model = Stock(folder, tasks, PAPER.window).to(device.id)
        self.model.encoder.gradient_checkpointing_enable()
        self.optimizer = torch.optim.AdamW(self.model.parameters(), PAPER.learning_rate)

    def losses(self, split):
        for rows in batches(self.model.rows(split)):
            inputs = {k: each.to(self.device.id) for k, each in self.model.collate(rows).items()}
            with torch.autocast(self.device.kind, torch.bfloat16, self.device.fast_bf16):
                loss = self.model(**inputs)["loss"]
            yield loss

    def train(self, split):
        self.model.train()
        for loss in self.losses(split):
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), PAPER.clip)
            self.optimizer.step()
            self.optimizer.zero_grad()

    @torch.no_grad()
    def predict(self, split):
        self.model.eval()
        for loss in self.losses(split):
            loss.item()


class Configured:
    """`Trainer`, with dynamic padding, length grouping, fused AdamW and no checkpointing."""

    def __init__(self, folder, tasks, device):
        self.model = Stock(folder, tasks)
        arguments = transformers.TrainingArguments(
            folder,
            num_train_epochs=1,
            per_device_train_batch_size=PAPER.batch_size,
            learning_rate=PAPER.learning_rate,
            optim="adamw_torch_fused",
            train_sampling_strategy="group_by_length",
            bf16=device.fast_bf16,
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
