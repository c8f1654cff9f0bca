/* Values and exceptions for java.c. Whatever gives false or NULL has left an exception pending, and its caller must return. */
#include "internal.h"
#include "jni.h"

#pragma GCC visibility push(hidden)

/* Words that are discarded at the end of their block. */
#define SCOPED_WORDS __attribute__((cleanup(discard))) struct words

void throw_new(JNIEnv *env, const char *class_name, const char *message);
/* Throws the exception that stands for an error code. */
bool succeeded(JNIEnv *env, int code, const char *why);
bool enough_memory(JNIEnv *env, bool enough);

/* These add Java's strings to the words, as UTF-8. */
bool add_string(JNIEnv *env, struct words *words, jstring string);
bool add_strings(JNIEnv *env, struct words *words, jarray strings);
/* Lists the words that have not been taken, and then NULL. The caller frees the list. */
const char **vector_of(JNIEnv *env, struct words *words);

jstring new_string(JNIEnv *env, const char *text);
/* Makes a String[] of the words that have not been taken. */
jarray new_strings(JNIEnv *env, struct words *words);

#pragma GCC visibility pop
