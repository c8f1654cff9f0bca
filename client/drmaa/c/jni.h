/* The part of the Java Native Interface that java.c calls, so that the build needs no JDK. */
#include <stdint.h>

typedef uint8_t jboolean;
typedef int32_t jint;
typedef int64_t jlong;
typedef struct jobject *jobject, *jclass, *jstring, *jarray;
typedef struct jmethodID *jmethodID;
typedef const union jni_functions *JNIEnv;

/* The specification fixes each function's index in the table. */
#define AT(index, function) struct { void *before_##index[index]; function; }

union jni_functions {
  AT(6, jclass (*FindClass)(JNIEnv *, const char *name));
  AT(13, jint (*Throw)(JNIEnv *, jobject throwable));
  AT(23, void (*DeleteLocalRef)(JNIEnv *, jobject));
  AT(28, jobject (*NewObject)(JNIEnv *, jclass, jmethodID constructor, ...));
  AT(33, jmethodID (*GetMethodID)(JNIEnv *, jclass, const char *name, const char *signature));
  AT(34, jobject (*CallObjectMethod)(JNIEnv *, jobject, jmethodID, ...));
  AT(167, jstring (*NewStringUTF)(JNIEnv *, const char *));
  AT(171, jint (*GetArrayLength)(JNIEnv *, jarray));
  AT(172, jarray (*NewObjectArray)(JNIEnv *, jint length, jclass, jobject initial));
  AT(173, jobject (*GetObjectArrayElement)(JNIEnv *, jarray, jint index));
  AT(174, void (*SetObjectArrayElement)(JNIEnv *, jarray, jint index, jobject));
  AT(176, jarray (*NewByteArray)(JNIEnv *, jint length));
  AT(200, void (*GetByteArrayRegion)(JNIEnv *, jarray, jint start, jint length, char *into));
  AT(208, void (*SetByteArrayRegion)(JNIEnv *, jarray, jint start, jint length, const char *from));
  AT(228, jboolean (*ExceptionCheck)(JNIEnv *));
};
