/* Error codes, in words. */
#include <stdarg.h>
#include <stdio.h>

#include "internal.h"

static const char *const meanings[DRMAA_NO_ERRNO] = {
    [DRMAA_ERRNO_SUCCESS] = "success",
    [DRMAA_ERRNO_INTERNAL_ERROR] = "an unexpected error",
    [DRMAA_ERRNO_DRM_COMMUNICATION_FAILURE] = "the cluster is out of reach",
    [DRMAA_ERRNO_AUTH_FAILURE] = "permission denied",
    [DRMAA_ERRNO_INVALID_ARGUMENT] = "an argument is missing or invalid",
    [DRMAA_ERRNO_NO_ACTIVE_SESSION] = "there is no active session",
    [DRMAA_ERRNO_NO_MEMORY] = "out of memory",
    [DRMAA_ERRNO_INVALID_CONTACT_STRING] = "the contact string is invalid",
    [DRMAA_ERRNO_DEFAULT_CONTACT_STRING_ERROR] = "the default contact string does not work",
    [DRMAA_ERRNO_NO_DEFAULT_CONTACT_STRING_SELECTED] = "a contact string is needed",
    [DRMAA_ERRNO_DRMS_INIT_FAILED] = "the session could not be started",
    [DRMAA_ERRNO_ALREADY_ACTIVE_SESSION] = "a session is active already",
    [DRMAA_ERRNO_DRMS_EXIT_ERROR] = "the session could not be ended",
    [DRMAA_ERRNO_INVALID_ATTRIBUTE_FORMAT] = "an attribute's value is malformed",
    [DRMAA_ERRNO_INVALID_ATTRIBUTE_VALUE] = "an attribute's value is invalid",
    [DRMAA_ERRNO_CONFLICTING_ATTRIBUTE_VALUES] = "attributes contradict each other",
    [DRMAA_ERRNO_TRY_LATER] = "the job cannot be taken now; try again later",
    [DRMAA_ERRNO_DENIED_BY_DRM] = "the job was refused",
    [DRMAA_ERRNO_INVALID_JOB] = "there is no such job",
    [DRMAA_ERRNO_RESUME_INCONSISTENT_STATE] = "the job is not suspended",
    [DRMAA_ERRNO_SUSPEND_INCONSISTENT_STATE] = "the job is not running",
    [DRMAA_ERRNO_HOLD_INCONSISTENT_STATE] = "the job cannot be held",
    [DRMAA_ERRNO_RELEASE_INCONSISTENT_STATE] = "the job cannot be released",
    [DRMAA_ERRNO_EXIT_TIMEOUT] = "the time to wait is up",
    [DRMAA_ERRNO_NO_RUSAGE] = "the job has ended without having run, and so has used nothing",
    [DRMAA_ERRNO_NO_MORE_ELEMENTS] = "the list has no more items",
};

const char *drmaa_strerror(int code) { return code >= 0 && code < DRMAA_NO_ERRNO ? meanings[code] : NULL; }

int fail(struct diagnosis why, int code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (why.text) vsnprintf(why.text, why.size, format, arguments);
  va_end(arguments);
  return code;
}

int fail_plainly(struct diagnosis why, int code) { return fail(why, code, "%s", meanings[code]); }
