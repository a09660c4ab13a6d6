/* The native half of demo.Crossing. */
#include <jni.h>
#include <sys/random.h>

__attribute__((noinline)) static void into_kernel(void)
{
    char bytes[4096];
    if (getrandom(bytes, sizeof(bytes), 0) < 0)
        __builtin_trap();
}

JNIEXPORT void JNICALL Java_demo_Crossing_down(JNIEnv *java, jclass class)
{
    (*java)->CallStaticVoidMethod(java, class, (*java)->GetStaticMethodID(java, class, "up", "()V"));
    into_kernel();
    (*java)->ExceptionCheck(java);
}
