// The summary of a square block of an attention mask, like FlexAttention's block mask. The kernels skip a block in which
// nothing is visible, and do not read the mask in one where it has no effect.
#pragma once

#define MASK_BLOCK 64

// The bits of a summary. Those of several blocks combine by OR.
#define HAS_VISIBLE 1
#define HAS_EFFECT 2
