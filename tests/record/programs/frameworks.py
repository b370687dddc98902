"""Loops that the tests record. Usage: frameworks.py cupy | torch | torch_graph | jax"""

import sys

STEPS = 300


def cupy():
    import cupy as cp

    u = cp.linspace(0, 1, 4096)
    for step in range(STEPS):
        u = cp.sin(3 * u + cp.roll(u, 1)) + 1e-3 * step
    print(float(u.sum()))


def torch(graphed=False):
    import torch

    torch.manual_seed(0)
    layers = torch.nn.Linear(512, 512), torch.nn.GELU(), torch.nn.Dropout(0.1), torch.nn.Linear(512, 512)
    model = torch.nn.Sequential(*layers).cuda().bfloat16()
    optimizer = torch.optim.Adam(model.parameters(), capturable=graphed)
    x = torch.randn(1024, 512, device="cuda", dtype=torch.bfloat16)

    def step():
        optimizer.zero_grad()
        loss = (model(x) - x).square().mean()
        loss.backward()
        optimizer.step()
        return loss

    if graphed:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            stream.wait_stream(torch.cuda.default_stream())
            step()
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            loss = step()
    for _ in range(STEPS):
        if graphed:
            graph.replay()
        else:
            loss = step()
        value = loss.item()
    print(value)


def torch_graph():
    torch(graphed=True)


def jax():
    import jax
    import jax.numpy as jnp

    @jax.jit
    def step(u, w):
        for _ in range(6):
            u = jnp.sin(3 * u @ w + jnp.roll(u, 1, axis=0))
        return u

    u = jnp.linspace(0, 1, 64 * 64).reshape(64, 64)
    w = jnp.eye(64) + 0.01
    for _ in range(STEPS):
        u = step(u, w)
    print(float(u.sum()))


globals()[sys.argv[1]]()
