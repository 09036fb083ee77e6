// The Ascend 950's device API on the host. build.py includes this in place of the vendor's headers.
#pragma once

#include <stdio.h>

#include "ascend950/cube.h"
#include "ascend950/dma.h"
#include "ascend950/maths.h"
#include "ascend950/simd_arithmetic.h"
#include "ascend950/simd_integers.h"
#include "ascend950/simd_memory.h"
#include "ascend950/simd_permute.h"
#include "ascend950/simt.h"
#include "ascend950/sync.h"
#include "core/entry.h"
#include "core/neighbours.h"

#define __NPU_ARCH__ 3510
// With helpers inlined, the return address of each device call leads to a line of the kernel itself.
#define __global__ __attribute__((flatten))
#define __vector__
#define __cube__
#define __mix__(cube, vector)
#define __schedmode__(mode)
#define __launch_bounds__(threads)
#define __aicore__
#define __simd_vf__ __attribute__((flatten))
#define __simd_callee__ __attribute__((always_inline))
#define __simt_vf__ __attribute__((flatten))
#define __simt_callee__
#define __SIMT_DEVICE_FUNCTIONS_DECL__
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __ssbuf__

#define block_idx emu::block_now()
#define ASC_IS_AIC (emu::unit_now() == emu::Unit::cube)
#define ASC_IS_AIV (emu::unit_now() != emu::Unit::cube)

namespace emu {

Unit unit_now();
// Stands for the null pointer at which a kernel declares each on-chip memory. Only UB and SS are dereferenced,
// so pointers into the others stay plain offsets, as TileLang's own headers assume.
void *claim(Memory memory);
[[gnu::format(printf, 1, 2)]] void print(const char *format, ...);
[[noreturn]] void fail_assertion();

}  // namespace emu

inline void asc_init() {}
// Const, so that the compiler drops the call where TileLang asks and makes no use of the answer.
[[gnu::const]] int64_t asc_get_sub_block_id();

#define printf emu::print
#define assert(condition) ((condition) ? void() : emu::fail_assertion())

// TileLang defines its debugging calls twice, for scalar and for SIMT code. On the host one set serves both.
namespace __asc_aicore {}
using namespace __asc_aicore;

using aclError = int;
constexpr int ACL_RT_THREAD_LEVEL = 0;
inline aclError aclrtGetLastError(int) { return 0; }
