// Restores the warnings that dialect/strict.h changed. A macro would be shorter, but in PoCL a pop by `_Pragma` has no
// effect on the text that follows it.
#if defined(__CUDACC__)
#pragma nv_diagnostic pop
#elif defined(__clang__)
#pragma clang diagnostic pop
#endif
