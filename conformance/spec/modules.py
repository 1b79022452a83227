"""Fixed cases of modules, as text. Their weights are too many to list."""

from torchconform.reference.core.modules import Shapes
from torchconform.reference.recurrent import Recurrent
from torchconform.reference.transformer import attention_shapes, encoder_shapes


def recurrent(name: str, operands: str, options: str = "", dtype: str = "float32") -> str:
    """An LSTM or a GRU with 1 input and 2 hidden features."""
    shapes = Recurrent(4 if name == "LSTM" else 3, input_size=1, hidden_size=2).shapes
    return f"{name}({_weights(shapes, dtype)}, {operands}, input_size=1, hidden_size=2, {options})"


def attention(x: str, options: str = "", heads: int = 2, query: str = "x") -> str:
    """Attention to `x` with 4 features, by default of itself."""
    given = f"{_weights(attention_shapes(4, bias=True))}, {query}, x, x"
    return f"x = {x}\nMultiheadAttention({given}, embed_dim=4, num_heads={heads}, {options})"


def encoder(x: str, options: str = "", heads: int = 2, bias: bool = True) -> str:
    """An encoder layer with 4 features."""
    sizes = f"d_model=4, nhead={heads}, dim_feedforward=2, dropout=0.0"
    weights = _weights(encoder_shapes(4, 2, bias))
    return f"TransformerEncoderLayer({weights}, {x}, {sizes}, {options})"


def _weights(shapes: Shapes, dtype: str = "float32") -> str:
    made = (
        f"{name!r}: initial({', '.join(map(str, shape))}, seed={seed}, dtype=torch.{dtype})"
        for seed, (name, shape) in enumerate(shapes.items(), 1)
    )
    return f"{{{', '.join(made)}}}"
