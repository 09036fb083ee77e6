"""Each test reproduces, from what TileLang emits or raises, the claim of the card that it is named after."""

import pytest
import tilelang.ascend.language as T
import tilelang.language

from generator.compiler.emit.support import require
from generator.emulator.lowering import lower

F32 = "float32"


def vector_kernel(compute, size=256):
    """Copies a tile in, runs the macro `compute(x_ub, y_ub)` as a vector function, and copies the result out."""

    @T.prim_func
    def kernel(x: T.Tensor((size,), F32), y: T.Tensor((size,), F32)):
        with T.Kernel(1):
            x_ub, y_ub = T.alloc_shared((size,), F32), T.alloc_shared((size,), F32)
            T.copy(x, x_ub)
            with T.SimdVF():
                compute(x_ub, y_ub)
            T.copy(y_ub, y)

    return kernel


@T.macro
def move(x, y):
    full = T.simd.pset(32)
    T.simd.vsts(y[0], T.simd.vld(x[0]), full)


def product(size_dtype="int32", transpose_b=True):
    depth = T.dynamic("depth", size_dtype)

    @T.prim_func
    def kernel(a: T.Tensor((64, depth), "float16"), c: T.Tensor((64, 64), F32)):
        with T.Kernel(1):
            left, right = T.alloc_l1((64, 64), "float16"), T.alloc_l1((64, 64), "float16")
            total = T.alloc_l0c((64, 64), F32)
            for step in T.serial(T.ceildiv(depth, 64)):
                T.copy(a[:, step * 64 : step * 64 + 64], left)
                T.copy(a[:, step * 64 : step * 64 + 64], right)
                T.gemm(left, right, total, transpose_B=transpose_b, clear_accum=step == 0)
            T.copy(total, c)

    return kernel


def test_argument_order():
    n = T.dynamic("n", "int64")

    @T.prim_func
    def kernel(source: T.Tensor((n,), F32), answer: T.Tensor((n,), F32)):
        with T.Kernel(1):
            answer[n - 1] = source[0]

    assert "(__gm__ float *answer, __gm__ float *source, int64_t n)" in lower(kernel).source


def test_parallel_in_simd_vf():
    @T.macro
    def exponential(x, y):
        for i in T.Parallel(256):
            y[i] = T.exp(x[i])

    with pytest.raises(Exception, match="AscendSimdVFLowerParallel: unsupported expr"):
        lower(vector_kernel(exponential))


def test_slow_float32_division():
    def source(**options):
        @T.macro
        def divide(x, y):
            full = T.simd.pset(32)
            T.simd.vsts(y[0], T.simd.vdiv(T.simd.vld(x[0]), T.simd.vld(x[64]), full, **options), full)

        return lower(vector_kernel(divide)).source

    assert "vdiv_0ulp_ftz_true" in source()
    assert "vdiv_0ulp" not in source(precision="ftz_true")


def test_inline_mask_unresolved():
    @T.macro
    def move_with_inline_mask(x, y):
        T.simd.vsts(y[0], T.simd.vld(x[0]), T.simd.pset(32))

    with pytest.raises(Exception, match=r"Unresolved call .*tl\.simd\.pset"):
        lower(vector_kernel(move_with_inline_mask))
    assert "vsts" in lower(vector_kernel(move)).source


def test_ub_capacity():
    (allocation,) = lower(vector_kernel(move, size=65536)).allocations
    assert (allocation.memory, allocation.bytes) == ("UB", 512 * 1024)


def test_int32_clipped_copy():
    def source(exact):
        n = T.dynamic("n", "int64")

        @T.prim_func
        def kernel(x: T.Tensor((n,), F32), y: T.Tensor((n,), F32)):
            with T.Kernel(64) as core:
                tile = T.alloc_shared((128,), F32)
                start = T.int64(core) * 128 if exact else core * 128
                count = T.min(128, n - start) if exact else 128
                T.copy(x[start : start + count], tile[0:count])
                T.copy(tile[0:count], y[start : start + count])

        return lower(kernel).source

    assert "(int32_t)n)" in source(exact=False)
    assert "(int32_t)n)" not in source(exact=True)


def test_output_single_buffered():
    def tiles_in_ub(annotated):
        @T.prim_func
        def kernel(x: T.Tensor((16 * 8192,), F32), y: T.Tensor((16 * 8192,), F32)):
            with T.Kernel(1):
                x_ub, y_ub = T.alloc_shared((8192,), F32), T.alloc_shared((8192,), F32)
                if annotated:
                    T.annotate_buffer_versions({x_ub: 2, y_ub: 2})
                for step in T.Pipelined(16, num_stages=2):
                    T.copy(x[step * 8192 : (step + 1) * 8192], x_ub)
                    with T.SimdVF():
                        full = T.simd.pset(32)
                        for i in T.serial(128):
                            T.simd.vsts(y_ub[i * 64], T.simd.vexp(T.simd.vld(x_ub[i * 64]), full), full)
                    T.copy(y_ub, y[step * 8192 : (step + 1) * 8192])

        return lower(kernel).allocations[0].bytes // (8192 * 4)

    assert (tiles_in_ub(annotated=False), tiles_in_ub(annotated=True)) == (3, 4)


def test_expression_blow_up():
    def copies_of_first_step(name):
        n = T.dynamic("n", "int32")

        @T.prim_func
        def kernel(x: T.Tensor((n,), F32), y: T.Tensor((n,), F32)):
            with T.Kernel(1):
                tile = T.alloc_shared((64,), F32)
                pieces = name(T.truncdiv(n + 997, 998))
                width = name(T.truncdiv(n + pieces - 1, pieces))
                start = name(width * (pieces - 1))
                T.copy(x[start : start + 64], tile)
                T.copy(tile, y[start : start + 64])

        return lower(kernel).source.count("997")

    assert copies_of_first_step(lambda value: value) > 10
    assert copies_of_first_step(lambda value: T.alloc_var("int32", init=value)) == 1


def test_int64_sizes_in_l1_copies():
    with pytest.raises(TypeError, match=r"mismatched types\. int\d\d vs\. int\d\d"):
        lower(product("int64"))
    assert "__cube__" in lower(product("int32")).source


def test_gemm_needs_transposed_b():
    with pytest.raises(AssertionError, match="only supports trans_A=False, trans_B=True"):
        lower(product(transpose_b=False))


def test_device_assert_vanishes(monkeypatch):
    monkeypatch.setattr("tilelang.ascend.debug._IS_ASCEND_AVAILABLE", False)

    def source(check):
        @T.prim_func
        def kernel(x: T.Tensor((1,), "int32"), y: T.Tensor((1,), "int32")):
            with T.Kernel(1):
                check(x[0] > 0, "must be positive")
                y[0] = x[0]

        return lower(kernel).source

    assert "must be positive" not in source(T.device_assert)
    assert "must be positive" in source(require)


def test_launch_grid_and_threads():
    def build(*grid, **options):
        @T.prim_func
        def kernel(y: T.Tensor((1,), F32)):
            with T.Kernel(*grid, **options):
                y[0] = 1

    with pytest.raises(TypeError, match="unexpected keyword argument 'threads'"):
        build(2, threads=128)
    with pytest.raises(ValueError, match="Ascend targets a 1-D core grid"):
        build(2, 2)


def test_vector_cores_store_conflict():
    def source(disjoint):
        rows, cols = T.dynamic("rows", "int32"), T.dynamic("cols", "int32")

        @T.prim_func
        def kernel(a: T.Tensor((64, 64), "float16"), c: T.Tensor((rows, cols), F32)):
            with T.MixedKernel(1, sids=2) as (_, vector):
                operand, total = T.alloc_l1((64, 64), "float16"), T.alloc_l0c((64, 64), F32)
                part = T.alloc_shared((32, 64), F32)
                for step in T.serial(rows // 64):
                    if disjoint:
                        T.assume_no_conflict(c)
                    T.copy(a, operand)
                    T.gemm(operand, operand, total, transpose_B=True, clear_accum=True)
                    T.dual_copy(total, part)
                    start = T.alloc_var("int32", init=step * 64 + vector * 32)
                    height = T.alloc_var("int32", init=T.max(T.min(rows - start, 32), 0))
                    with T.SimdVF():
                        full = T.simd.pset(32)
                        for row in T.serial(height):
                            T.simd.vsts(part[row, 0], T.simd.vrelu(T.simd.vld(part[row, 0]), full), full)
                    T.copy(part[0:height, :], c[start : start + height, 0:64])

        return lower(kernel).source

    assert "__mix__(1, 2)" in source(disjoint=True)
    with pytest.raises(Exception, match="does not support synchronization between AIV0 and AIV1"):
        source(disjoint=False)


def test_simd_accumulator_variable():
    @T.macro
    def total_in_plain_name(x, y):
        full = T.simd.pset(32)
        total = T.simd.vdup(0.0, F32, full)
        for i in T.serial(4):
            total = T.simd.vadd(total, T.simd.vld(x[i * 64]), full)
        T.simd.vsts(y[0], total, full)

    with pytest.raises(RuntimeError, match="Immutable variable `total` is used outside its defining region"):
        vector_kernel(total_in_plain_name)


def test_wrong_dialect():
    assert not hasattr(tilelang.language, "SimtVF")
    assert not any(hasattr(T, name) for name in ("alloc_ub", "tile"))
    with pytest.raises(TypeError, match="unexpected keyword argument 'is_npu'"):
        T.Kernel(1, is_npu=True)


def test_outside_vector_function():
    def build(mistake):
        @T.prim_func
        def kernel(x: T.Tensor((64,), "float16"), y: T.Tensor((64,), F32)):
            with T.Kernel(1):
                if mistake == "must be inside a VF block":
                    for i in T.Parallel(64):
                        y[i] = x[i]
                elif mistake == "DMA copies cannot perform type casting":
                    T.copy(x, T.alloc_shared((64,), F32))
                elif mistake == "SIMD_VF blocks cannot access global memory":
                    with T.SimdVF():
                        move(y, y)
                else:
                    with T.SimtVF(threads=64):
                        for i in T.Parallel(64):
                            y[i] = T.cast(x[i], F32)

        return lower(kernel)

    errors = ["must be inside a VF block", "DMA copies cannot perform type casting"]
    for error in [*errors, "SIMD_VF blocks cannot access global memory"]:
        with pytest.raises(ValueError, match=error):
            build(error)
    assert "simt" in build(None).source
