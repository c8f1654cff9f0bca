/* Java's strings and exceptions. JNI's own "modified UTF-8" would mangle characters above U+FFFF, so String converts. */
#include <stdlib.h>
#include <string.h>

#include "java.h"

#define DRMAA(name) "org/ggf/drmaa/" name "Exception"

static const char *const exceptions[DRMAA_NO_ERRNO] = {
    [DRMAA_ERRNO_DRM_COMMUNICATION_FAILURE] = DRMAA("DrmCommunication"),
    [DRMAA_ERRNO_AUTH_FAILURE] = DRMAA("Authorization"),
    [DRMAA_ERRNO_INVALID_ARGUMENT] = "java/lang/IllegalArgumentException",
    [DRMAA_ERRNO_NO_ACTIVE_SESSION] = DRMAA("NoActiveSession"),
    [DRMAA_ERRNO_NO_MEMORY] = "java/lang/OutOfMemoryError",
    [DRMAA_ERRNO_INVALID_CONTACT_STRING] = DRMAA("InvalidContactString"),
    [DRMAA_ERRNO_DRMS_INIT_FAILED] = DRMAA("DrmsInit"),
    [DRMAA_ERRNO_ALREADY_ACTIVE_SESSION] = DRMAA("AlreadyActiveSession"),
    [DRMAA_ERRNO_INVALID_ATTRIBUTE_FORMAT] = DRMAA("InvalidAttributeFormat"),
    [DRMAA_ERRNO_INVALID_ATTRIBUTE_VALUE] = DRMAA("InvalidAttributeValue"),
    [DRMAA_ERRNO_TRY_LATER] = DRMAA("TryLater"),
    [DRMAA_ERRNO_DENIED_BY_DRM] = DRMAA("DeniedByDrm"),
    [DRMAA_ERRNO_INVALID_JOB] = DRMAA("InvalidJob"),
    [DRMAA_ERRNO_RESUME_INCONSISTENT_STATE] = DRMAA("ResumeInconsistentState"),
    [DRMAA_ERRNO_SUSPEND_INCONSISTENT_STATE] = DRMAA("SuspendInconsistentState"),
    [DRMAA_ERRNO_HOLD_INCONSISTENT_STATE] = DRMAA("HoldInconsistentState"),
    [DRMAA_ERRNO_RELEASE_INCONSISTENT_STATE] = DRMAA("ReleaseInconsistentState"),
    [DRMAA_ERRNO_EXIT_TIMEOUT] = DRMAA("ExitTimeout"),
};

void throw_new(JNIEnv *env, const char *class_name, const char *message) {
  jclass class = (*env)->FindClass(env, class_name);
  jmethodID constructor = class ? (*env)->GetMethodID(env, class, "<init>", "(Ljava/lang/String;)V") : NULL;
  jstring text = constructor ? new_string(env, message) : NULL;
  jobject exception = text ? (*env)->NewObject(env, class, constructor, text) : NULL;
  if (exception) (*env)->Throw(env, exception);
}

bool succeeded(JNIEnv *env, int code, const char *why) {
  if (code) throw_new(env, exceptions[code] ? exceptions[code] : DRMAA("Internal"), why);
  return !code;
}

bool enough_memory(JNIEnv *env, bool enough) {
  return enough || succeeded(env, DRMAA_ERRNO_NO_MEMORY, drmaa_strerror(DRMAA_ERRNO_NO_MEMORY));
}

static bool present(JNIEnv *env, jobject object) {
  if (!object) throw_new(env, "java/lang/NullPointerException", "DRMAA takes no null for a job id or an attribute's value");
  return object;
}

/* A method of String that takes the name of a character set, and that name. */
struct converter {
  jclass class;
  jmethodID method;
  jstring charset;
};

static bool find_converter(JNIEnv *env, struct converter *c, const char *name, const char *signature) {
  c->class = (*env)->FindClass(env, "java/lang/String");
  c->method = c->class ? (*env)->GetMethodID(env, c->class, name, signature) : NULL;
  c->charset = c->method ? (*env)->NewStringUTF(env, "UTF-8") : NULL;
  return c->charset;
}

/* A list may have more strings than a native call may hold references. */
static void release_converter(JNIEnv *env, struct converter *c, jarray bytes) {
  (*env)->DeleteLocalRef(env, c->class);
  (*env)->DeleteLocalRef(env, c->charset);
  (*env)->DeleteLocalRef(env, bytes);
}

bool add_string(JNIEnv *env, struct words *words, jstring string) {
  struct converter c;
  if (!present(env, string) || !find_converter(env, &c, "getBytes", "(Ljava/lang/String;)[B")) return false;
  jarray bytes = (*env)->CallObjectMethod(env, string, c.method, c.charset);
  if ((*env)->ExceptionCheck(env)) return false;
  jint size = (*env)->GetArrayLength(env, bytes);
  char *text = calloc((size_t)size + 1, 1);
  if (!enough_memory(env, text)) return false;
  (*env)->GetByteArrayRegion(env, bytes, 0, size, text);
  release_converter(env, &c, bytes);
  int code = strlen(text) == (size_t)size ? DRMAA_ERRNO_SUCCESS : DRMAA_ERRNO_INVALID_ARGUMENT;
  add(words, text);
  free(text);
  return succeeded(env, code, "a string holds a NUL character") && enough_memory(env, !words->incomplete);
}

bool add_strings(JNIEnv *env, struct words *words, jarray strings) {
  if (!present(env, strings)) return false;
  for (jint i = 0, count = (*env)->GetArrayLength(env, strings); i < count; i++) {
    jstring string = (*env)->GetObjectArrayElement(env, strings, i);
    if (!add_string(env, words, string)) return false;
    (*env)->DeleteLocalRef(env, string);
  }
  return true;
}

const char **vector_of(JNIEnv *env, struct words *words) {
  int count = count_left(*words);
  const char **vector = calloc((size_t)count + 1, sizeof *vector);
  if (!enough_memory(env, vector)) return NULL;
  for (int i = 0; i < count; i++) vector[i] = take(words);
  return vector;
}

jstring new_string(JNIEnv *env, const char *text) {
  struct converter c;
  jint size = strlen(text);
  jarray bytes = (*env)->NewByteArray(env, size);
  if (!bytes || !find_converter(env, &c, "<init>", "([BLjava/lang/String;)V")) return NULL;
  (*env)->SetByteArrayRegion(env, bytes, 0, size, text);
  jstring string = (*env)->NewObject(env, c.class, c.method, bytes, c.charset);
  release_converter(env, &c, bytes);
  return string;
}

jarray new_strings(JNIEnv *env, struct words *words) {
  jint count = count_left(*words);
  jclass class = enough_memory(env, !words->incomplete) ? (*env)->FindClass(env, "java/lang/String") : NULL;
  jarray strings = class ? (*env)->NewObjectArray(env, count, class, NULL) : NULL;
  for (jint i = 0; strings && i < count; i++) {
    jstring string = new_string(env, take(words));
    if (!string) return NULL;
    (*env)->SetObjectArrayElement(env, strings, i, string);
    (*env)->DeleteLocalRef(env, string);
  }
  return strings;
}
