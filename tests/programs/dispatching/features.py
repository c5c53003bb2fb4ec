"""PyTorch features that dispatch in their own way. Prints a digest of each one's result."""
import hashlib
import sys
import warnings

import torch
from torch import func, nn

import training

CASES = dict(training.CASES)
if "--inductor" in sys.argv:
    CASES["train_with_inductor"] = lambda: training.compiled("inductor")


def case(function):
    CASES[function.__name__] = function


def sample(*shape, grad=False):
    return torch.randn(*shape, requires_grad=grad)


def network():
    return nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8), nn.GELU(), nn.Linear(8, 2))


def with_gradients(model, run):
    output = run(sample(4, 8))
    output.square().sum().backward()
    return output, [weight.grad for weight in model.parameters()]


@case
def cond():
    x = sample(8, grad=True)
    y = torch.cond(x.sum() > 0, lambda v: v.sin(), lambda v: v.cos(), (x,))
    return y, torch.autograd.grad(y.sum(), x)


@case
def while_loop():
    return torch.while_loop(lambda i, v: i < 3, lambda i, v: (i + 1, v.asinh()),
                            (torch.tensor(0), sample(8)))


@case
def flex_attention():
    from torch.nn.attention.flex_attention import flex_attention
    q = sample(1, 2, 16, 16)
    return flex_attention(q, q, q)


@case
def own_higher_order_operator():
    class Twice(torch._ops.HigherOrderOperator):
        def __call__(self, *args):
            return super().__call__(*args)

    twice = Twice("twice")
    for key in torch._C.DispatchKey.CPU, torch._C.DispatchKey.AutogradCPU:
        twice.py_impl(key)(lambda f, x: f(f(x)))
    with torch.inference_mode():
        return twice(torch.sin, sample(8))


@case
def compile_eager():
    model = network()
    return with_gradients(model, torch.compile(model, backend="eager", fullgraph=True))


@case
def compile_aot_eager():
    model = network()
    return with_gradients(model, torch.compile(model, backend="aot_eager", fullgraph=True))


@case
def compiled_optimizer():
    from torch._dynamo.testing import CompileCounter
    model, graphs = nn.Linear(8, 2), CompileCounter()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    step = torch.compile(lambda: optimizer.step(), backend=graphs)
    for _ in range(3):
        with_gradients(model, model)
        step()
    return list(model.parameters()), graphs.frame_count, graphs.op_count


@case
def export():
    program = torch.export.export(network(), (sample(4, 8),))
    return program.module()(sample(4, 8)), [str(node.target) for node in program.graph.nodes]


@case
def make_fx():
    from torch.fx.experimental.proxy_tensor import make_fx
    return [make_fx(lambda x: (x * 2).softmax(0), tracing_mode=mode)(sample(4)).code
            for mode in ("real", "fake", "symbolic")]


@case
def python_dispatcher():
    from torch._dispatch.python import enable_python_dispatcher
    model = network()
    with enable_python_dispatcher():
        return with_gradients(model, model)


@case
def functorch():
    def f(x):
        return (x.sin() * x).sum()

    x = sample(3, 4)
    return (func.vmap(func.grad(f))(x), func.hessian(f)(x[0]), func.jvp(f, (x,), (x,)),
            func.functionalize(lambda v: v.clone().view(-1).add_(1))(x),
            func.vmap(lambda v: v + torch.rand(4), randomness="different")(x))


@case
def function_under_vmap():
    class Cube(torch.autograd.Function):
        generate_vmap_rule = True
        forward = staticmethod(lambda x: x ** 3)
        setup_context = staticmethod(lambda ctx, inputs, _: ctx.save_for_backward(*inputs))
        backward = staticmethod(lambda ctx, grad: grad * 3 * ctx.saved_tensors[0] ** 2)

    return func.vmap(func.grad(Cube.apply))(sample(4))


@case
def forward_mode():
    import torch.autograd.forward_ad as forward
    with forward.dual_level():
        return tuple(forward.unpack_dual(forward.make_dual(sample(4), sample(4)).exp() * sample(4)))


@case
def batched_gradients():
    return torch.autograd.functional.jacobian(torch.tanh, sample(4), vectorize=True)


@case
def checkpointing():
    from torch.utils.checkpoint import checkpoint
    model = network().append(nn.Dropout())
    return [with_gradients(model, lambda x: checkpoint(model, x.requires_grad_(),
                                                       use_reentrant=reentrant))
            for reentrant in (False, True)]


@case
def selective_checkpointing():
    from torch.utils import checkpoint
    model = network()
    return with_gradients(model, lambda x: checkpoint.checkpoint(
        model, x, use_reentrant=False, context_fn=lambda:
        checkpoint.create_selective_checkpoint_contexts([torch.ops.aten.addmm.default])))


@case
def inference_mode():
    layer, x = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval(), sample(2, 3, 8)
    with torch.inference_mode():
        return layer(x), network()(x).mul_(2), x.view(-1).is_inference(), x.view(-1)._version


@case
def autocast():
    model = network()
    with torch.autocast("cpu"):
        return with_gradients(model, model)


@case
def subclasses():
    from torch.testing._internal.two_tensor import TwoTensor

    class Tagged(torch.Tensor):
        pass

    pair, tagged = TwoTensor(sample(4), sample(4)).sin() * 2, sample(4).as_subclass(Tagged).cos()
    return pair.a, pair.b, tagged, type(tagged).__name__


@case
def modes():
    from torch.utils._python_dispatch import TorchDispatchMode
    seen = []

    class Functions(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function.__name__)
            return function(*args, **kwargs or {})

    class Operators(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            seen.append(str(operator))
            return operator(*args, **kwargs or {})

    model = network()
    for mode in Functions, Operators:
        with mode():
            with_gradients(model, model)
    return seen


@case
def custom_operator():
    @torch.library.custom_op("transforms::double", mutates_args=())
    def double(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    return double(sample(4))


@case
def torchscript():
    model = network()
    traced = torch.jit.trace(model, sample(4, 8))
    return with_gradients(model, traced), with_gradients(model, torch.jit.script(model))


@case
def layouts():
    x = sample(4, 4)
    nested = [torch.nested.nested_tensor([x[:1], x], layout=layout).relu().unbind()
              for layout in (torch.strided, torch.jagged)]
    z = torch.complex(x, x)
    return (nested, x.to_sparse() @ x, x.to_sparse_csr() @ x, x.to_sparse_bsr(2).to_dense(),
            torch.quantize_per_tensor(x, 0.1, 0, torch.qint8).relu().dequantize(),
            z.conj() @ z, z.conj().imag + 1, (x.to("meta") + 1).shape)


@case
def python_numbers():
    half, small = sample(4).half(), torch.arange(4, dtype=torch.uint8)
    return (half * 0.1, small + 44, small / 3, 2 ** half, 1 - half, small.remainder(3), small & 1,
            torch.where(half > 0, half, 0.5), torch.xlogy(2, half.abs()), small // 2, small > 2.5,
            torch.copysign(half, -1), torch.full((2,), 2**63 - 1) - 1)


@case
def generators():
    generator = torch.Generator().manual_seed(1)
    return torch.rand(4, generator=generator), generator.get_state()


@case
def errors():
    seen = []
    for fail in (lambda: sample(2) @ sample(3), lambda: sample(2)[torch.tensor([5])],
                 lambda: torch.linalg.inv(torch.zeros(2, 2)),
                 lambda: torch.ones(2, dtype=torch.bool).softmax(0)):
        try:
            fail()
        except Exception as error:
            seen.append((type(error).__name__, str(error).splitlines()[0]))
    return seen


@case
def warned():
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        torch.add(sample(4), 1, out=torch.empty(2))
        sample(1).std()
    return [(str(warning.message), warning.lineno) for warning in seen]


@case
def views():
    x = sample(4, 4, grad=True)
    y = x.clone()
    y[1:].t().mul_(2)
    y.sum().backward()
    lazy = torch._lazy_clone(y.detach())
    return x.grad, y._version, y[0]._base is y, lazy + 1, torch._C._is_cow_tensor(lazy)


def describe(value):
    if isinstance(value, torch.Tensor):
        return str(value.dtype), value.stride(), value.requires_grad, value.tolist()
    return [describe(item) for item in value] if isinstance(value, (list, tuple)) else value


for name, function in CASES.items():
    torch.manual_seed(0)
    print(name, hashlib.sha256(repr(describe(function())).encode()).hexdigest())
