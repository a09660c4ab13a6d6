/* The exports by which CPython 3.13 is known. */
__thread long state;
const long Py_Version = 0x030d00f0, PyCode_Type[5] = {[4] = 200};
const long _PyRuntime[48] = {0x7970677562656478, [35] = 112, [37] = 128, [38] = 136, [43] = 200}; // NOLINT

long _PyEval_EvalFrameDefault(void) // NOLINT
{
    return state;
}
