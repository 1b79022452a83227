"""Common misconceptions, each with a counterexample: a statement that torch must find true."""

from dataclasses import dataclass

from torchconform.scripts.definitions import defined_in
from torchconform.scripts.setup import Setup
from torchconform.scripts.writer import script

#: What counterexamples may use, beside the usual modules.
_HELPERS = defined_in("""\
from torch import arange, tensor as t, zeros

x = torch.tensor([1.0, 2.0])
M = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
leaf = torch.zeros(2, requires_grad=True)

def shares(a, b):
    return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()

def raises(call):
    try:
        call()
    except Exception:
        return True
    return False
""")


@dataclass(frozen=True)
class Misconception:
    rule: str
    belief: str
    truth: str
    counterexample: str  # lines of Python; the last is an expression

    @property
    def script(self) -> str:
        *steps, claim = self.counterexample.splitlines()
        body = "\n".join([*steps, f"assert {claim}"])
        return script([f"{self.rule}: {self.truth}"], body, Setup(), _HELPERS)


_TABLE = [
    ("unsqueeze.returns-views", "unsqueeze copies", "It gives a view.",
     "shares(x.unsqueeze(0), x)"),
    ("float.returns-self-or-copy", "casts share memory", "A cast copies, or returns its input.",
     "whole = arange(2)\nnot shares(whole.float(), whole) and x.float() is x"),
    ("contiguous.returns-self-or-copy", "contiguous shares memory", "It copies if it must.",
     "not shares(M.t().contiguous(), M)"),
    ("storage.values", "id(x.storage()) shows sharing",
     "An id names a Python object, and is reused once that is gone. Compare data_ptr().",
     "a, b = x.storage(), x.storage()\nid(a) != id(b) and a.data_ptr() == b.data_ptr()"),
    ("storage.values", "== on storages shows sharing", "It compares Python objects.",
     "not x.storage() == x.storage()"),
    ("view.returns-views", "view works in place", "It gives a new object.",
     "x.view(2) is not x"),
    ("detach.shares-memory", "detach copies", "It shares memory.",
     "shares(leaf.detach(), leaf)"),
    ("detach.requires-grad", "clone().detach() has a grad_fn", "It is a leaf.",
     "leaf.clone().detach().grad_fn is None"),
    ("copy_.in-place", "copy_ allocates, and needs equal sizes", "It overwrites, and broadcasts.",
     "target = zeros(2, 3)\nshares(target.copy_(arange(3)), target) and target[1, 2] == 2"),
    ("copy_.requires-grad", "copy_ passes grad on if the source is a float",
     "The target must be a float too.",
     "not arange(2).copy_(leaf).requires_grad"),
    ("add.in-place", "+= is safe after .to(device)", "A `to` that changes nothing leaves a leaf.",
     "raises(lambda: leaf.to('cpu').add_(3))"),
    ("getitem.views-if-basic", "indexing always shares memory", "Advanced indexing copies.",
     "not shares(x[[0]], x)"),
    ("getitem.shape", "a slice of length 1 drops its dim", "Only an integer does.",
     "zeros(2, 3)[:, 0:1].shape == (2, 1)"),
    ("getitem.accepts-valid", "indices must be int64", "int32 will do.",
     "arange(3)[t([1]).int()].tolist() == [1]"),
    ("is_contiguous.values", "a transpose is never contiguous or viewable", "The strides decide.",
     "zeros(1, 3).t().is_contiguous() and zeros(1, 3).t().view(-1).shape == (3,)"),
    ("chunk.shape", "chunk is split under another name", "It may give fewer pieces than asked.",
     "[len(piece) for piece in arange(6).chunk(4)] == [2, 2, 2]"),
    ("split.shape", "split's argument counts the pieces of a list",
     "It is their size, and they come in a tuple.",
     "pieces = arange(10).split(2)\nisinstance(pieces, tuple) and len(pieces) == 5"),
    ("unbind.shape", "unbind's pieces have length 1", "The dim is dropped.",
     "[piece.shape for piece in zeros(2, 3).unbind()] == [(3,), (3,)]"),
    ("stack.rejects-mismatch", "stack needs only equal ranks", "It needs equal shapes.",
     "raises(lambda: torch.stack([zeros(2), zeros(3)]))"),
    ("cat.accepts-valid", "vectors take only dim 0", "They take -1 too.",
     "torch.cat([x, x], -1).shape == (4,)"),
    ("repeat.accepts-valid", "torch.repeat exists", "It is a method only.",
     "not hasattr(torch, 'repeat')"),
    ("squeeze.returns-views", "squeeze takes out=", "A view has no destination.",
     "raises(lambda: torch.squeeze(x, out=zeros(2)))"),
    ("unsqueeze.returns-views", "unsqueeze takes out=", "A view has no destination.",
     "raises(lambda: torch.unsqueeze(x, 0, out=zeros(1, 2)))"),
    ("pad.shape", "pad takes nested pairs", "It takes a flat list, last dim first.",
     "raises(lambda: F.pad(M, [[1, 1], [1, 1]]))"),
    ("add.values", "add_(a, y) is the way to scale y", "That form is deprecated: pass alpha=.",
     "torch.set_warn_always(True)\nwarnings.simplefilter('error')\n"
     "raises(lambda: zeros(2).add_(10, x)) and zeros(2).add_(x, alpha=10).tolist() == [10, 20]"),
    ("scatter.keeps-inputs", "scatter writes to its input", "scatter_ does.",
     "x.scatter(0, t([0]), 9.0)\nx.tolist() == [1, 2]"),
    ("scatter.dtype", "scatter adapts src's dtype and rank", "Both must match.",
     "raises(lambda: x.scatter(0, t([0]), t([10]))) and raises(lambda: x.scatter(0, t([0]), M))"),
    ("scatter.values", "scatter undoes gather", "Only for unique indices.",
     "zeros(2).scatter(0, t([0, 0]), x).tolist() in ([1, 0], [2, 0])"),
    ("gather.shape", "gather's index must match the other dims", "It may be smaller.",
     "M.gather(1, t([[0]])).tolist() == [[1]]"),
    ("masked_select.values", "masked_select needs a full mask", "The mask broadcasts.",
     "M.masked_select(t([True, False])).tolist() == [1, 3]"),
    ("where.values", "where(c, None, None) is nonzero", "Only where(c) is, as a tuple.",
     "raises(lambda: torch.where(x > 1, None, None)) and isinstance(torch.where(x > 1), tuple)"),
    ("where.shape", "where has its branches' shape", "All three arguments broadcast.",
     "torch.where(t([[True], [False]]), zeros(3), zeros(3)).shape == (2, 3)"),
    ("meshgrid.values", "meshgrid cuts up a stacked grid", "It gives expanded views.",
     "torch.meshgrid(x, x, indexing='ij')[0].stride() == (1, 0)"),
    ("argmax.shape", "argmax gives a vector", "It drops one dim.",
     "zeros(2, 3, 4).argmax(0).shape == (3, 4)"),
    ("mean.shape", "keepdim adds 1 to the dim", "It sets the dim to 1.",
     "zeros(2, 3).mean(0, True).shape == (1, 3)"),
    ("sum.dtype", "bools must be cast before a sum", "They add up to an int64.",
     "t([True, True]).sum().item() == 2"),
    ("isnan.values", "isnan is == nan", "NaN equals nothing.",
     "nan = float('nan')\nnot t([nan]) == nan and t([nan]).isnan()"),
    ("item.values", "item gives a float", "Its type follows the dtype.",
     "type(t(1).item()) is int"),
    ("mm.values", "mm can be elementwise", "It is always the matrix product.",
     "M.mm(M).tolist() == [[7, 10], [15, 22]]"),
    ("addmm.shape", "addmm takes ranks above 2", "Its factors are matrices.",
     "raises(lambda: torch.addmm(M, M[None], M))"),
    ("add.rejects-mismatch", "any shapes broadcast", "Only dims of size 1 are repeated.",
     "raises(lambda: zeros(2) + zeros(3))"),
    ("linspace.values", "linspace counts intervals", "It counts points.",
     "abs(torch.linspace(0, 1, 4)[1] - 1 / 3) < 1e-6"),
    ("arange.values", "a range includes its end, and its third argument is a count",
     "The end is left out, and the third argument is the step.",
     "arange(0, 5, 1)[-1] == 4 and len(arange(-8, 8, 100)) == 1"),
    ("normal.values", "normal takes a variance", "It takes the standard deviation.",
     "torch.manual_seed(0)\n3.8 < torch.normal(0, 4, (100_000,)).std() < 4.2"),
    ("FloatTensor.dtype", "every constructor takes dtype=", "The legacy ones don't.",
     "raises(lambda: torch.FloatTensor(2, dtype=torch.float64))"),
    ("empty.shape", "lists of sizes and ndim are NumPy's alone", "torch has both.",
     "torch.empty([5, 3]).ndim == 2"),
    ("max_pool2d.values", "max_pool2d can average", "It takes the maximum.",
     "F.max_pool2d(arange(4.0).view(1, 2, 2), 2).item() == 3"),
    ("relu.gradient", "max(x, 0) is relu", "Their gradients at 0 differ.",
     "by_max, = torch.autograd.grad(torch.max(leaf, t(0.0)).sum(), leaf)\n"
     "by_relu, = torch.autograd.grad(leaf.relu().sum(), leaf)\n"
     "by_max[0] == 0.5 and by_relu[0] == 0"),
    ("backward.accepts-valid", "only scalars can backpropagate", "Others need a gradient.",
     "(leaf * 3).backward(x)\nleaf.grad.tolist() == [3, 6]"),
    ("numpy.values", "numpy() quietly breaks the graph", "It refuses a tensor that requires grad.",
     "raises(leaf.numpy)"),
    ("cross_entropy.accepts-valid", "data must be float32, and labels int64",
     "float64 and soft labels work.",
     "abs(F.cross_entropy(zeros(1, 2).double(), t([[0.5, 0.5]]).double()) - 0.693147) < 1e-6"),
    ("to.accepts-valid", "`to` is for tensors alone, or for datasets too",
     "Modules have it, and datasets don't.",
     "hasattr(torch.nn.Linear(1, 1), 'to') and not hasattr(data.TensorDataset(x), 'to')"),
    ("DataLoader.keeps-pairs", "a dataset gives batches", "It gives single samples.",
     "images = data.TensorDataset(zeros(5, 1, 28, 28))\n"
     "images[0][0].shape == (1, 28, 28) and not hasattr(images, 'batch')"),
    ("DataLoader.keeps-pairs", "a batch of labels is 2-D", "It is 1-D.",
     "next(iter(data.DataLoader([(x, 3), (x, 4)], batch_size=2)))[1].shape == (2,)"),
    ("DataLoader.uses-processes", "a loader's workers are threads", "They are processes.",
     "loader = data.DataLoader([0], num_workers=1, collate_fn=lambda _: os.getpid(),\n"
     "                         multiprocessing_context='fork')\n"
     "list(loader) != [os.getpid()]"),
    ("div.values", "normalised MNIST lies in [-1, 1]", "It runs from -0.424 to 2.821.",
     "torch.allclose((t([0, 255]) / 255 - 0.1307) / 0.3081, t([-0.424, 2.821]), atol=1e-3)"),
    ("clamp.values", "clip(-1, 1) can replace / 255", "It makes every pixel black or white.",
     "t([0, 7, 255]).clip(-1, 1).tolist() == [0, 1, 1]"),
    ("softmax.values", "logits are probabilities", "They need a softmax.",
     "logits = x @ (M - 3).t()\nlogits.min() < 0 and abs(logits.softmax(0).sum() - 1) < 1e-6"),
]  # fmt: skip

MISCONCEPTIONS = [Misconception(*row) for row in _TABLE]
