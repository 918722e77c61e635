"""Random numbers from raw bits.

Each call of JAX's generator compiles a loop of its own, so a sweep draws all of its bits at once
and shapes them here.
"""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import erfc
from jaxtyping import Array, Float, Int32, UInt32

GAMMA_WORDS = 11
POLYA_GAMMA_WORDS = 2 * 7  # three tries for each gamma: all fail once in 10,000 at worst
_FAR_TAIL = 9.0
_SUMMED_TERMS = 12


def draw_bits(key: Array, *shapes: tuple[int, ...]) -> list[UInt32[Array, "..."]]:
    """An array of bits for each shape. Lengthening the last changes no earlier bit."""
    ends = list(itertools.accumulate(map(math.prod, shapes)))
    parts = jnp.split(jax.random.bits(key, (ends[-1],), jnp.uint32), ends[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def child_seed(seed: int, *indices: int) -> int:
    """A seed that belongs to one task, independent of its parent's and its siblings'."""
    return int(np.random.SeedSequence(seed, spawn_key=indices).generate_state(1)[0] >> 1)


def key_at(key: Array, index: Array) -> Array:
    """The key of one step. Threefry mixes any two keys apart, so a sum does for a second hash."""
    words = jax.random.key_data(key) + jnp.array([0, 1], jnp.uint32) * jnp.uint32(index)
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def uniform(bits: UInt32[Array, "*batch"]) -> Float[Array, "*batch"]:
    """Uniform strictly inside (0, 1)."""
    return ((bits >> 9).astype(jnp.int32).astype(jnp.float32) + 0.5) * 2.0**-23


def normal(bits: UInt32[Array, "*batch"]) -> Float[Array, "*batch"]:
    return 2**0.5 * lax.erf_inv(2 * uniform(bits) - 1)


def below(bits: UInt32[Array, "*batch"], end: Array | int) -> Int32[Array, "*batch"]:
    """Uniform on 0, ..., end - 1, for an `end` far below the range of the bits."""
    return (bits % jnp.maximum(end, 1).astype(jnp.uint32)).astype(jnp.int32)


def log_tail(bound: Array) -> Array:
    """The log of the chance that a standard normal exceeds `bound`."""
    near, far = jnp.minimum(bound, _FAR_TAIL), jnp.maximum(bound, _FAR_TAIL)
    beyond = (far**2 - _FAR_TAIL**2) / 2 + jnp.log(far / _FAR_TAIL)
    return jnp.log(erfc(near / 2**0.5) / 2) - beyond


def normal_above(
    bits: UInt32[Array, "*batch"], bound: Array, cut_off: Array | float = 0.0
) -> Float[Array, "*batch"]:
    """A standard normal given that it exceeds `bound`, however far out that is.

    `cut_off` is the share of that tail which is left out at its far end.
    """
    share = cut_off + (1 - cut_off) * uniform(bits)
    inverted = -jax.scipy.special.ndtri(share * erfc(bound / 2**0.5) / 2)
    # Where the tail's mass would underflow, invert exp(-x^2 / 2) / x, to which it tends.
    far = jnp.sqrt(bound**2 - 2 * jnp.log(share) * bound**2 / (1 + bound**2))
    return jnp.maximum(jnp.where(bound < _FAR_TAIL, inverted, far), bound)


def log_gamma(bits: UInt32[Array, "bits *batch"], shape: Array) -> Float[Array, "*batch"]:
    """The log of a gamma variate, by Marsaglia and Tsang's (2000) method for `shape + 1`.

    A try takes two words and passes 95 times in 100, so five fail as rarely as a float rounds.
    """
    d = shape + 2 / 3

    def attempt(chosen: Array, pair: Array) -> tuple[Array, None]:
        t = normal(pair[0]) * lax.rsqrt(9 * d)
        # The test's usual form subtracts terms of size d, which single precision cannot afford.
        series = t**4 * (-1 / 4 + t * (1 / 5 + t * (-1 / 6 + t / 7)))
        remainder = jnp.where(abs(t) < 0.1, series, jnp.log1p(t) - t + t**2 / 2 - t**3 / 3)
        passes = (t > -1) & (jnp.log(uniform(pair[1])) < 3 * d * remainder)
        return jnp.where(passes, t, chosen), None

    # Unrolled, the tries would be too long a body for LLVM to vectorise.
    pairs = bits[1:].reshape(-1, 2, *bits.shape[1:])
    chosen, _ = lax.scan(attempt, jnp.zeros(bits.shape[1:], jnp.result_type(d, "float32")), pairs)
    return jnp.log(d) + 3 * jnp.log1p(chosen) + jnp.log(uniform(bits[0])) / shape


def chi_squared(bits: UInt32[Array, " words"], freedom: Array) -> Float[Array, ""]:
    return 2 * jnp.exp(log_gamma(bits, freedom / 2))


def polya_gamma(bits: UInt32[Array, "words *batch"], count: Array, tilt: Array) -> Array:
    """Pólya-gamma (Polson, Scott and Windle 2013), for any positive `count`.

    It is an endless weighted sum of gamma variates. The first is drawn, and a shifted gamma with
    the same three moments stands for the rest. That is close unless a count below one has a
    tilt beyond about 6.
    """
    size = jnp.maximum(abs(tilt), 1e-3)
    squared = (size / (2 * np.pi)) ** 2
    first, *rest = (1 / ((k + 0.5) ** 2 + squared) for k in range(_SUMMED_TERMS))
    mean = np.pi**2 * jnp.tanh(size / 2) / size - first
    second = sum(term**2 for term in rest) + (_SUMMED_TERMS**2 + 0.8 * squared) ** -1.5 / 3
    scale = sum(term**3 for term in rest) / second
    shapes = jnp.stack(jnp.broadcast_arrays(count, count * second / scale**2))
    gammas = jnp.exp(log_gamma(bits.reshape(-1, *shapes.shape), shapes))
    total = first * gammas[0] + scale * gammas[1] + count * (mean - second / scale)
    return total / (2 * np.pi**2)
