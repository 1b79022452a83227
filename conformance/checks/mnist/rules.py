"""What the smoke test demands."""

from torchconform.spec.rule import Rule

_DOCS = "https://docs.pytorch.org/docs/stable/"
_VISION = "https://docs.pytorch.org/vision/stable/generated/torchvision."


def _rules(op: str, docs: str, **statements: str) -> list[Rule]:
    return [
        Rule(f"{op}.{aspect.replace('_', '-')}", statement, docs, op=op)
        for aspect, statement in statements.items()
    ]


PIPELINE = _rules(
    "mnist",
    "https://docs.pytorch.org/tutorials/beginner/nn_tutorial.html",
    batches="An epoch's batches hold each normalised image once, with its own label.",
    runs="Each training step runs to its end, with a finite loss.",
    loss="The layers' outputs and the cross-entropy loss are those of a NumPy twin.",
    gradients="The gradient of each weight is that of the twin's backward pass.",
    update="A step of SGD subtracts the learning rate times the gradient from each weight.",
    evaluation="argmax, eq and sum count the images whose largest logit is their label.",
    accuracy="The trained network reaches the accuracy that is due for its amount of training.",
    save_load="Saved weights load with the same bits, dtype, shape and device.",
)
LOADER = _rules(
    "DataLoader",
    f"{_DOCS}data.html",
    each_once="Each sample comes exactly once in an epoch.",
    keeps_pairs="The parts of a sample have the same place in their batch.",
    short_last_batch="Batches have `batch_size` samples, and the last has those that remain.",
    shuffles="With `shuffle`, each epoch has a new order, which the generator decides.",
    uses_processes="With `num_workers`, other processes load the samples, by the same rules.",
)
MODULE = _rules(
    "Module.to",
    f"{_DOCS}generated/torch.nn.Module.html#torch.nn.Module.to",
    returns_self="It works in place, and returns the module.",
    converts="It moves every parameter and buffer, and casts those that are floating-point.",
)
DATASET = [
    *_rules(
        "MNIST",
        f"{_VISION}datasets.MNIST.html",
        items="Item k is the files' image k, as a PIL image, and its label, as an int.",
        same_batches="With its transforms, it gives the batches that plain tensor operations give.",
    ),
    *_rules(
        "ToTensor",
        f"{_VISION}transforms.ToTensor.html",
        scales="An image becomes float32, with channels first, divided by 255.",
    ),
]
TRANSFORMS = [
    *_rules(
        "Normalize",
        f"{_VISION}transforms.Normalize.html",
        normalizes="Each channel becomes (x - mean) / std, in a new tensor.",
    ),
    *_rules(
        "Compose", f"{_VISION}transforms.Compose.html", in_order="The transforms apply in order."
    ),
    *_rules("Lambda", f"{_VISION}transforms.Lambda.html", calls="It applies any callable."),
]
RULES = {rule.id: rule for rule in [*PIPELINE, *LOADER, *MODULE, *DATASET, *TRANSFORMS]}
