"""A Hugging Face model as the runner drives it: windows of tokens in, states out."""

from typing import Any

from clarity_bench.base.errors import BenchError
from clarity_bench.runner.backbones.bert import Bert
from clarity_bench.runner.backbones.deberta import Deberta
from clarity_bench.runner.backbones.dropout import replace_dropouts
from clarity_bench.runner.backbones.modernbert import ModernBert
from clarity_bench.runner.backbones.padded import Backbone

__all__ = ["Backbone", "wrap"]


def wrap(model: Any, *, compiled: bool = False, is_stock: bool = True) -> Backbone:
    """The quickest backbone that computes what the model does.

    Only a stock model can be packed, since that bypasses some of its modules.
    """
    backbone = _backbone_class(model)(model) if is_stock else Backbone(model)
    replace_dropouts(model)
    if isinstance(backbone, Bert):
        backbone.compiled = compiled
    elif compiled:
        raise BenchError(
            "compile is for BERT and RoBERTa as transformers ships them. Leave it out."
        )
    return backbone


def _backbone_class(model: Any) -> type[Backbone]:
    match model.config.to_dict():
        case {"is_decoder": True}:
            return Backbone
        case {"model_type": "bert" | "roberta" | "xlm-roberta"}:
            return Bert
        case {"model_type": "electra"} if model.config.embedding_size == model.config.hidden_size:
            return Bert
        case {"model_type": "modernbert"}:
            return ModernBert
        case {
            "model_type": "deberta-v2",
            "relative_attention": True,
            "share_att_key": True,
            "pos_att_type": [_, _],
        } if not getattr(model.config, "conv_kernel_size", 0):
            return Deberta
    return Backbone
