"""The seeded draws that the gate compares, by the operation that they belong to."""

from itertools import product

_FLOATS = ("torch.float32", "torch.float64", "torch.float16", "torch.bfloat16")
_INTEGERS = ("torch.int64", "torch.int32", "torch.int16", "torch.uint8")
_SIZES = (5, 40, 1000)  # kernels differ below a vector's width, and in the tail after it
_SPLIT = 40_000  # enough to be divided among threads


def _each(template: str, *choices: tuple[object, ...]) -> list[str]:
    return [template.format(*chosen) for chosen in product(*choices)]


def _filled(*methods: str) -> list[str]:
    return _each("torch.empty({1}, dtype={2}, device=device).{0}", methods, _SIZES[:2], _FLOATS)


def _constructed(name: str) -> list[str]:
    return [
        *_each(f"torch.{name}({{}}, dtype={{}}, device=device)", _SIZES, _FLOATS),
        f"torch.{name}({_SPLIT}, device=device)",
        f"torch.view_as_real(torch.{name}(20, dtype=torch.complex64, device=device))",
        f"torch.{name}(40, generator=torch.Generator(device).manual_seed(2**40), device=device)",
        f"torch.{name}_like(torch.empty(5, 8, device=device).t())",
    ]


_WEIGHTS = "torch.arange(1.0, 41, device=device)"

DRAWS = {
    "rand": [*_constructed("rand"), *_filled("uniform_(-2, 3)")],
    "randn": [
        *_constructed("randn"),
        *_filled("normal_(1, 2)"),
        f"torch.normal({_WEIGHTS}, {_WEIGHTS})",
    ],
    "randint": [
        *_each("torch.randint(100, ({},), dtype={}, device=device)", _SIZES[:2], _INTEGERS),
        *_each(
            "torch.randint({}, (40,), device=device)",
            ("2", "-5, 5", "2**16", "2**27", "2**28", "2**31 - 1", "2**32", "2**62"),
        ),
        *_each("torch.empty(40, dtype={}, device=device).random_()", _INTEGERS),
    ],
    "randperm": _each("torch.randperm({}, device=device)", (*_SIZES, _SPLIT)),
    "bernoulli": [
        *_filled("bernoulli_(0.5)"),
        f"torch.bernoulli({_WEIGHTS} / 41)",
        f"torch.empty(40, device=device).bernoulli_({_WEIGHTS} / 41)",
    ],
    "dropout": [
        *_each(
            "F.dropout(torch.ones({}, dtype={}, device=device), {})", _SIZES, _FLOATS, (0.5, 0.1)
        ),
        f"F.dropout(torch.ones({_SPLIT}, device=device))",
        "F.dropout(torch.ones(5, 8, device=device).t())",
        "F.dropout(torch.ones(40, device=device), inplace=True)",
        "F.dropout1d(torch.ones(4, 10, 2, device=device))",
        "F.dropout2d(torch.ones(4, 10, 2, 1, device=device))",
        "F.dropout3d(torch.ones(4, 10, 2, 1, 1, device=device))",
        "F.alpha_dropout(torch.ones(40, device=device), training=True)",
        "F.feature_alpha_dropout(torch.ones(4, 10, 2, device=device), training=True)",
        "F.scaled_dot_product_attention(*[torch.eye(8, device=device)[None]] * 3, dropout_p=0.5)",
    ],
    "rrelu": [f"F.rrelu(-{_WEIGHTS}, training=True)"],
    "gumbel_softmax": [f"F.gumbel_softmax({_WEIGHTS} / 40)"],
    "multinomial": _each(f"torch.multinomial({_WEIGHTS}, {{}}, {{}})", (1, 20), (False, True)),
    "poisson": [f"torch.poisson({_WEIGHTS})"],
    "exponential_": _filled("exponential_()"),
    "geometric_": _filled("geometric_(0.3)"),
    "log_normal_": _filled("log_normal_(0, 0.5)"),
    "cauchy_": _filled("cauchy_()"),
    "distributions": _each(
        "torch.distributions.{}.sample()",
        (
            *_each(f"{{}}({_WEIGHTS}, 2.0)", ("Normal", "Gamma", "Beta", "Laplace", "Gumbel")),
            *_each(f"{{}}({_WEIGHTS})", ("Dirichlet", "StudentT")),
            f"Categorical({_WEIGHTS}.expand(20, 40))",
            f"Binomial(100, {_WEIGHTS} / 41)",
        ),
    ),
    "nn.init": [
        *_each(
            "torch.nn.init.{}_(torch.empty(6, 8, device=device))",
            (
                *_each("{}{}", ("", "xavier_", "kaiming_"), ("uniform", "normal")),
                *("trunc_normal", "orthogonal"),
            ),
        ),
        "torch.nn.init.sparse_(torch.empty(6, 8, device=device), 0.5)",
        *_each(
            "torch.nn.utils.parameters_to_vector(torch.nn.{}, device=device).parameters())",
            (
                *("Linear(8, 6", "Conv2d(2, 3, 3", "ConvTranspose2d(2, 3, 3", "Embedding(6, 8"),
                *("LSTM(3, 4", "GRU(3, 4", "MultiheadAttention(8, 2"),
                "TransformerEncoderLayer(4, 2, 8",
            ),
        ),
    ],
    "DataLoader": _each(
        "torch.cat([x for epoch in [data.DataLoader(range(40), 8, {})] * 2 for x in epoch])",
        (
            "shuffle=True",
            "shuffle=True, generator=torch.Generator().manual_seed(1)",
            "num_workers=2, multiprocessing_context='fork', collate_fn=torch.tensor, shuffle=True",
            "num_workers=2, multiprocessing_context='fork', "
            "collate_fn=lambda _: torch.tensor([torch.initial_seed()])",
        ),
    ),
    "samplers": _each(
        "torch.tensor(list(data.{}))",
        (
            "RandomSampler(range(40))",
            "RandomSampler(range(40), replacement=True)",
            "SubsetRandomSampler(range(40))",
            "WeightedRandomSampler(range(1, 41), 20)",
            "WeightedRandomSampler(range(1, 41), 20, replacement=False)",
            "DistributedSampler(range(40), num_replicas=2, rank=1)",
            "random_split(range(40), [0.5, 0.5])[0]",
        ),
    ),
}
