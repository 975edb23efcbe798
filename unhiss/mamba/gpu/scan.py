"""The convolution and the scan, forward and backward. A program takes one head of one row, one way.

Names follow `reference.chunked_scan`. A row of `projected` is z | x | B | C | dt, and then padding.
"""

import triton
import triton.language as tl


@triton.jit
def _convolved(
    source: tl.tensor,
    conv: tl.tensor,
    conv_bias: tl.tensor,
    features: tl.tensor,
    used: tl.tensor,
    steps: tl.tensor,
    length: tl.tensor,
    step_stride: tl.tensor,
    TAPS: tl.constexpr,
) -> tl.tensor:
    """(steps, features), before the SiLU. `source` points at the first step that this direction reads."""
    total = tl.load(conv_bias + features, used, 0.0)[None, :] + tl.zeros((steps.shape[0], 1), tl.float32)
    for tap in tl.static_range(TAPS):
        earlier = (steps - (TAPS - 1 - tap))[:, None]
        inside = (earlier >= 0) & (earlier < length) & used[None, :]
        values = tl.load(source + earlier * step_stride + features[None, :], inside, 0.0).to(tl.float32)
        total += values * tl.load(conv + features * TAPS + tap, used, 0.0)[None, :]
    return total


@triton.jit
def silu(x: tl.tensor) -> tl.tensor:
    return x * tl.sigmoid(x)


@triton.jit
def silu_slope(x: tl.tensor) -> tl.tensor:
    gate = tl.sigmoid(x)
    return gate * (1 + x * (1 - gate))


@triton.jit
def _softplus(x: tl.tensor) -> tl.tensor:
    small = tl.exp(-tl.abs(x))
    # 1 + small rounds off most of a very short time step.
    return tl.maximum(x, 0) + tl.where(
        small < 0.01, small * (1 - small * (0.5 - small / 3)), tl.log(1 + small)
    )


@triton.jit
def _decays(log_steps: tl.tensor) -> tuple[tl.tensor, ...]:
    """Within a chunk: from step j to step i, from the start to each step, to the end, and over all of it."""
    order = tl.arange(0, log_steps.shape[0])
    log_decay, whole = tl.cumsum(log_steps, 0), tl.sum(log_steps, 0)
    between = tl.where(order[:, None] >= order[None, :], log_decay[:, None] - log_decay[None, :], -1e30)
    return tl.exp(between), tl.exp(log_decay)[:, None], tl.exp(whole - log_decay)[:, None], tl.exp(whole)


@triton.jit
def _place(
    first_direction: tl.tensor, rows: tl.tensor, length: tl.tensor, heads: tl.tensor
) -> tuple[tl.tensor, ...]:
    """The head, the direction, its first token, the same among all directions' tokens, and a serial."""
    head, row, turn = tl.program_id(0) % heads, tl.program_id(0) // heads, tl.program_id(1)
    direction = first_direction * (1 - 2 * turn)
    token = row.to(tl.int64) * length + tl.where(direction > 0, 0, length - 1)
    number = turn.to(tl.int64) * rows * heads + tl.program_id(0)
    return head, direction, token, token + turn.to(tl.int64) * rows * length, number


@triton.jit(do_not_specialize=["first_direction", "rows", "length", "heads"])
def forward(
    projected: tl.tensor,
    conv: tl.tensor,
    conv_bias: tl.tensor,
    dt_bias: tl.tensor,
    A: tl.tensor,
    D: tl.tensor,
    scanned: tl.tensor,
    entering: tl.tensor,
    first_direction: tl.tensor,
    rows: tl.tensor,
    length: tl.tensor,
    heads: tl.tensor,
    channels: tl.tensor,
    stride: tl.tensor,
    HEAD_SIZE: tl.constexpr,
    STATES: tl.constexpr,
    TAPS: tl.constexpr,
    P: tl.constexpr,
    N: tl.constexpr,
    CHUNK: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """Fills `scanned`, and `entering` with each chunk's first state unless it is None."""
    head, direction, token, own_token, number = _place(first_direction, rows, length, heads)
    p, n = tl.arange(0, P), tl.arange(0, N)
    xs, Bs, Cs = head * HEAD_SIZE + p, channels + n, channels + STATES + n
    source, step_stride = projected + token * stride + channels, direction * stride
    bias, rate, skip = tl.load(dt_bias + head), tl.load(A + head), tl.load(D + head)
    chunks = tl.cdiv(length, CHUNK)
    state = tl.zeros((N, P), tl.float32)
    for chunk in range(chunks):
        steps = chunk * CHUNK + tl.arange(0, CHUNK)
        x = silu(_convolved(source, conv, conv_bias, xs, p < HEAD_SIZE, steps, length, step_stride, TAPS))
        B = silu(_convolved(source, conv, conv_bias, Bs, n < STATES, steps, length, step_stride, TAPS))
        C = silu(_convolved(source, conv, conv_bias, Cs, n < STATES, steps, length, step_stride, TAPS))
        raw_dt = tl.load(source + steps * step_stride + channels + 2 * STATES + head, steps < length, 0.0)
        dt = _softplus(raw_dt.to(tl.float32) + bias)
        decay, from_start, to_end, whole = _decays(dt * rate)
        drive = x * dt[:, None]

        if entering is not None:
            tl.store(entering + (number * chunks + chunk) * N * P + n[:, None] * P + p[None, :], state)
        mixing = tl.dot(C, tl.trans(B), input_precision=PRECISION) * decay
        y = tl.dot(mixing, drive, skip * x, input_precision=PRECISION)
        y = tl.dot(C * from_start, state, y, input_precision=PRECISION)
        state = tl.dot(tl.trans(B), drive * to_end, whole * state, input_precision=PRECISION)
        tokens = (own_token + direction * steps)[:, None]
        tl.store(scanned + tokens * channels + xs[None, :], y, (steps < length)[:, None] & (p < HEAD_SIZE))


@triton.jit(do_not_specialize=["first_direction", "rows", "length", "heads"])
def backward(
    projected: tl.tensor,
    conv: tl.tensor,
    conv_bias: tl.tensor,
    dt_bias: tl.tensor,
    A: tl.tensor,
    D: tl.tensor,
    d_scanned: tl.tensor,
    entering: tl.tensor,
    d_convolved: tl.tensor,
    d_heads: tl.tensor,
    first_direction: tl.tensor,
    rows: tl.tensor,
    length: tl.tensor,
    heads: tl.tensor,
    channels: tl.tensor,
    stride: tl.tensor,
    HEAD_SIZE: tl.constexpr,
    STATES: tl.constexpr,
    TAPS: tl.constexpr,
    P: tl.constexpr,
    N: tl.constexpr,
    CHUNK: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """Adds the gradients of x | B | C | dt to `d_convolved`. `d_heads` gets those of dt_bias, A and D."""
    head, direction, token, own_token, number = _place(first_direction, rows, length, heads)
    p, n = tl.arange(0, P), tl.arange(0, N)
    xs, Bs, Cs = head * HEAD_SIZE + p, channels + n, channels + STATES + n
    source, step_stride = projected + token * stride + channels, direction * stride
    bias, rate, skip = tl.load(dt_bias + head), tl.load(A + head), tl.load(D + head)
    chunks = tl.cdiv(length, CHUNK)
    d_state = tl.zeros((N, P), tl.float32)
    d_bias, d_rate = tl.zeros((CHUNK,), tl.float32), tl.zeros((CHUNK,), tl.float32)
    d_skip = tl.zeros((CHUNK, P), tl.float32)
    for done in range(chunks):
        chunk = chunks - 1 - done
        steps = chunk * CHUNK + tl.arange(0, CHUNK)
        inside, tokens = steps < length, own_token + direction * steps
        raw_x = _convolved(source, conv, conv_bias, xs, p < HEAD_SIZE, steps, length, step_stride, TAPS)
        raw_B = _convolved(source, conv, conv_bias, Bs, n < STATES, steps, length, step_stride, TAPS)
        raw_C = _convolved(source, conv, conv_bias, Cs, n < STATES, steps, length, step_stride, TAPS)
        x, B, C = silu(raw_x), silu(raw_B), silu(raw_C)
        dt_column = channels + 2 * STATES + head
        raw_dt = tl.load(source + steps * step_stride + dt_column, inside, 0.0).to(tl.float32) + bias
        dt = _softplus(raw_dt)
        decay, from_start, to_end, whole = _decays(dt * rate)
        drive = x * dt[:, None]
        state = tl.load(entering + (number * chunks + chunk) * N * P + n[:, None] * P + p[None, :])
        x_inside, state_inside = inside[:, None] & (p < HEAD_SIZE), inside[:, None] & (n < STATES)
        d_y = tl.load(d_scanned + tokens[:, None] * channels + xs[None, :], x_inside, 0.0).to(tl.float32)

        # Through the states that enter and leave the chunk.
        d_C = from_start * tl.dot(d_y, tl.trans(state), input_precision=PRECISION)
        d_B = to_end * tl.dot(drive, tl.trans(d_state), input_precision=PRECISION)
        d_drive = to_end * tl.dot(B, d_state, input_precision=PRECISION)
        left = tl.sum(B * d_B, 1)
        d_log_decay, d_whole = tl.sum(C * d_C, 1) - left, tl.sum(left, 0) + whole * tl.sum(state * d_state)
        d_state = tl.dot(tl.trans(C), d_y * from_start, whole * d_state, input_precision=PRECISION)

        # Within the chunk.
        scores = tl.dot(C, tl.trans(B), input_precision=PRECISION)
        d_scores = tl.dot(d_y, tl.trans(drive), input_precision=PRECISION) * decay
        d_C = tl.dot(d_scores, B, d_C, input_precision=PRECISION)
        d_B = tl.dot(tl.trans(d_scores), C, d_B, input_precision=PRECISION)
        d_drive = tl.dot(tl.trans(scores * decay), d_y, d_drive, input_precision=PRECISION)
        d_log_decay += tl.sum(scores * d_scores, 1) - tl.sum(scores * d_scores, 0)

        d_log_steps = tl.where(inside, tl.cumsum(d_log_decay, 0, reverse=True) + d_whole, 0.0)
        d_raw_dt = (d_log_steps * rate + tl.sum(d_drive * x, 1)) * tl.sigmoid(raw_dt)
        d_bias += d_raw_dt
        d_rate += d_log_steps * dt
        d_skip += d_y * x
        target = d_convolved + tokens * (stride - channels)
        tl.store(target + dt_column, d_raw_dt, inside)
        tl.store(target[:, None] + xs, (d_drive * dt[:, None] + skip * d_y) * silu_slope(raw_x), x_inside)
        # The heads share B and C.
        tl.atomic_add(target[:, None] + Bs, d_B * silu_slope(raw_B), state_inside, sem="relaxed")
        tl.atomic_add(target[:, None] + Cs, d_C * silu_slope(raw_C), state_inside, sem="relaxed")
    own = d_heads + (number - head) * 3 + head
    tl.store(own, tl.sum(d_bias, 0))
    tl.store(own + heads, tl.sum(d_rate, 0))
    tl.store(own + 2 * heads, tl.sum(d_skip))


@triton.jit(do_not_specialize=["first_direction", "tokens", "length"])
def convolution_backward(
    projected: tl.tensor,
    conv: tl.tensor,
    d_convolved: tl.tensor,
    d_projected: tl.tensor,
    d_filters: tl.tensor,
    first_direction: tl.tensor,
    tokens: tl.tensor,
    length: tl.tensor,
    channels: tl.tensor,
    mixed: tl.tensor,
    stride: tl.tensor,
    DIRECTIONS: tl.constexpr,
    TAPS: tl.constexpr,
    TOKENS: tl.constexpr,
    FEATURES: tl.constexpr,
) -> None:
    """Fills `d_projected` from x on. `d_filters` gets each program's share for the taps, then the bias."""
    block = tl.program_id(0).to(tl.int64)
    token = (block * TOKENS + tl.arange(0, TOKENS))[:, None]
    step = (token % length).to(tl.int32)
    features, width = tl.program_id(1) * FEATURES + tl.arange(0, FEATURES), stride - channels
    inside, place = (token < tokens) & (features < width), token * stride + channels + features
    values = tl.load(projected + place, inside, 0.0).to(tl.float32)
    own = d_filters + (block * mixed + features) * (TAPS + 1)
    total = tl.zeros((TOKENS, FEATURES), tl.float32)
    for tap in tl.static_range(TAPS):
        d_later = tl.zeros((TOKENS, FEATURES), tl.float32)
        for turn in tl.static_range(DIRECTIONS):
            shift = first_direction * (1 - 2 * turn) * (TAPS - 1 - tap)
            reached = inside & (step + shift >= 0) & (step + shift < length)
            d_later += tl.load(d_convolved + (token + shift + turn * tokens) * width + features, reached, 0.0)
        # dt is not convolved, which is to say that its last tap is 1.
        total += d_later * tl.load(conv + features * TAPS + tap, features < mixed, 1.0 * (tap == TAPS - 1))
        tl.store(own + tap, tl.sum(d_later * values, 0), features < mixed)
        if tap == TAPS - 1:
            tl.store(own + TAPS, tl.sum(d_later, 0), features < mixed)
    tl.store(d_projected + place, total, inside)
