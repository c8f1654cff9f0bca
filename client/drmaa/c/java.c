/* The native methods of com.sun.grid.drmaa.SessionImpl, which Grid Engine's drmaa.jar looks for in this library. */
#include <stdlib.h>

#include "java.h"

#define NATIVE(name, ...) Java_com_sun_grid_drmaa_SessionImpl_native##name(JNIEnv *env, jobject self __attribute__((unused)), ##__VA_ARGS__)

/* Calls a function of drmaa.h, and throws its error. */
#define CALL(function, ...) ({ char why[DRMAA_ERROR_STRING_BUFFER]; succeeded(env, drmaa_##function(__VA_ARGS__, why, sizeof why), why); })

/* Java knows a template by a number. One thread may delete a template while another runs it, so each counts its users. */
struct handle {
  struct handle *next;
  jint number;
  int users;
  drmaa_job_template_t *jt;
};

/* The lock guards these. The newest is first, and the list counts as a user. */
static struct handle *handles;
static uint32_t last_number;

static void release(struct handle **handle) {
  if (!*handle || __atomic_sub_fetch(&(*handle)->users, 1, __ATOMIC_ACQ_REL) > 0) return;
  drmaa_delete_job_template((*handle)->jt, NULL, 0);
  free(*handle);
}
#define SCOPED_HANDLE __attribute__((cleanup(release))) struct handle *

enum use { BORROW, REMOVE };

static struct handle *acquire(JNIEnv *env, jint number, enum use use) {
  lock();
  struct handle **place = &handles;
  while (*place && (*place)->number != number) place = &(*place)->next;
  struct handle *handle = *place;
  if (handle && use == REMOVE) *place = handle->next;
  if (handle && use == BORROW) __atomic_add_fetch(&handle->users, 1, __ATOMIC_RELAXED);
  unlock();
  if (!handle) throw_new(env, "org/ggf/drmaa/InvalidJobTemplateException", "the job template has been deleted, or its session has ended");
  return handle;
}

void NATIVE(Init, jstring contact) {
  SCOPED_WORDS words = {0};
  if (!contact || add_string(env, &words, contact)) CALL(init, take(&words));
}

void NATIVE(Exit) {
  lock();
  struct handle *left = handles;
  handles = NULL;
  unlock();
  while (left) {
    SCOPED_HANDLE handle = left;
    left = handle->next;
  }
  char why[DRMAA_ERROR_STRING_BUFFER];
  succeeded(env, drmaa_exit(why, sizeof why), why);
}

jstring NATIVE(GetContact) {
  char contact[DRMAA_CONTACT_BUFFER];
  return CALL(get_contact, contact, sizeof contact) ? new_string(env, contact) : NULL;
}

jstring NATIVE(GetDRMSInfo) {
  char name[DRMAA_DRM_SYSTEM_BUFFER];
  return CALL(get_DRM_system, name, sizeof name) ? new_string(env, name) : NULL;
}

jint NATIVE(AllocateJobTemplate) {
  struct handle *handle = calloc(1, sizeof *handle);
  if (!enough_memory(env, handle) || !CALL(allocate_job_template, &handle->jt)) {
    free(handle);
    return -1;
  }
  lock();
  jint number = ++last_number;
  *handle = (struct handle){handles, number, 1, handle->jt};
  handles = handle;
  unlock();
  return number;
}

void NATIVE(DeleteJobTemplate, jint number) {
  struct handle *handle = acquire(env, number, REMOVE);
  release(&handle);
}

void NATIVE(SetAttributeValue, jint number, jstring name, jstring value) {
  SCOPED_HANDLE handle = acquire(env, number, BORROW);
  SCOPED_WORDS words = {0};
  if (!handle || !add_string(env, &words, name) || !add_string(env, &words, value)) return;
  const char *attribute = take(&words);
  CALL(set_attribute, handle->jt, attribute, take(&words));
}

void NATIVE(SetAttributeValues, jint number, jstring name, jarray values) {
  SCOPED_HANDLE handle = acquire(env, number, BORROW);
  SCOPED_WORDS words = {0};
  if (!handle || !add_string(env, &words, name) || !add_strings(env, &words, values)) return;
  const char **vector = vector_of(env, &words);
  if (vector) CALL(set_vector_attribute, handle->jt, vector[0], vector + 1);
  free(vector);
}

/* Gives null for an attribute that is not set. */
jarray NATIVE(GetAttribute, jint number, jstring name) {
  SCOPED_HANDLE handle = acquire(env, number, BORROW);
  SCOPED_WORDS words = {0};
  if (!handle || !add_string(env, &words, name)) return NULL;
  drmaa_attr_values_t *values;
  char why[DRMAA_ERROR_STRING_BUFFER];
  int code = get_any_attribute(handle->jt, take(&words), &values, (struct diagnosis){why, sizeof why});
  if (code == DRMAA_ERRNO_INVALID_ATTRIBUTE_VALUE || !succeeded(env, code, why)) return NULL;
  add_list(&words, values);
  return new_strings(env, &words);
}

jarray NATIVE(GetAttributeNames, jint number __attribute__((unused))) {
  SCOPED_WORDS words = {0};
  drmaa_attr_names_t *names;
  if (!CALL(get_attribute_names, &names)) return NULL;
  add_list(&words, names);
  if (!CALL(get_vector_attribute_names, &names)) return NULL;
  add_list(&words, names);
  return new_strings(env, &words);
}

jstring NATIVE(RunJob, jint number) {
  SCOPED_HANDLE handle = acquire(env, number, BORROW);
  char id[DRMAA_JOBNAME_BUFFER];
  return handle && CALL(run_job, id, sizeof id, handle->jt) ? new_string(env, id) : NULL;
}

jarray NATIVE(RunBulkJobs, jint number, jint first, jint last, jint step) {
  SCOPED_HANDLE handle = acquire(env, number, BORROW);
  SCOPED_WORDS words = {0};
  drmaa_job_ids_t *ids;
  if (!handle || !CALL(run_bulk_jobs, &ids, handle->jt, first, last, step)) return NULL;
  add_list(&words, ids);
  return new_strings(env, &words);
}

void NATIVE(Control, jstring job, jint action) {
  SCOPED_WORDS words = {0};
  if (add_string(env, &words, job)) CALL(control, take(&words), action);
}

jint NATIVE(GetJobProgramStatus, jstring job) {
  SCOPED_WORDS words = {0};
  int state = DRMAA_PS_UNDETERMINED;
  if (add_string(env, &words, job)) CALL(job_ps, take(&words), &state);
  return state;
}

void NATIVE(Synchronize, jarray jobs, jlong timeout, jboolean dispose) {
  SCOPED_WORDS words = {0};
  const char **ids = add_strings(env, &words, jobs) ? vector_of(env, &words) : NULL;
  if (ids) CALL(synchronize, ids, timeout, dispose);
  free(ids);
}

/* JobInfoImpl takes a status apart by itself, in this layout. */
static jint java_status(int status) {
  int exited, signalled, dumped_core, aborted, exit_status;
  drmaa_wifexited(&exited, status, NULL, 0);
  drmaa_wifsignaled(&signalled, status, NULL, 0);
  drmaa_wcoredump(&dumped_core, status, NULL, 0);
  drmaa_wifaborted(&aborted, status, NULL, 0);
  drmaa_wexitstatus(&exit_status, status, NULL, 0);
  return exited | signalled << 1 | dumped_core << 2 | aborted << 3 | exit_status << 4;
}

/* The resource usage is null for a job that never had a host. */
jobject NATIVE(Wait, jstring job, jlong timeout) {
  SCOPED_WORDS words = {0};
  if (!add_string(env, &words, job)) return NULL;
  char id[DRMAA_JOBNAME_BUFFER], signal[DRMAA_SIGNAL_BUFFER], why[DRMAA_ERROR_STRING_BUFFER];
  int status;
  drmaa_attr_values_t *rusage;
  int code = drmaa_wait(take(&words), id, sizeof id, &status, timeout, &rusage, why, sizeof why);
  if (code != DRMAA_ERRNO_NO_RUSAGE && !succeeded(env, code, why)) return NULL;
  jarray usage = NULL;
  if (rusage) {
    add_list(&words, rusage);
    usage = new_strings(env, &words);
    if (!usage) return NULL;
  }
  drmaa_wtermsig(signal, sizeof signal, status, NULL, 0);
  jclass class = (*env)->FindClass(env, "com/sun/grid/drmaa/JobInfoImpl");
  jmethodID constructor = class ? (*env)->GetMethodID(env, class, "<init>", "(Ljava/lang/String;I[Ljava/lang/String;Ljava/lang/String;)V") : NULL;
  jstring id_string = constructor ? new_string(env, id) : NULL;
  jstring signal_string = id_string ? new_string(env, signal) : NULL;
  return signal_string ? (*env)->NewObject(env, class, constructor, id_string, java_status(status), usage, signal_string) : NULL;
}
