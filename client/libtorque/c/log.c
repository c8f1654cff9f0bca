/* Torque's log, on standard error. */
#include "../include/log.h"

#include <stdio.h>

#include "internal.h"

/* PBSEVENT_FORCE, with which an event passes any mask. */
enum { FORCED = 0x8000 };

static long every_type = ~0L;
long *log_event_mask = &every_type;
char log_buffer[LOG_BUF_SIZE];
pthread_mutex_t log_mutex = PTHREAD_MUTEX_INITIALIZER, job_log_mutex = PTHREAD_MUTEX_INITIALIZER;
int chk_file_sec_stderr;

static void write_line(const char *subject, const char *text, int error) {
  fprintf(stderr, "%s: %s%s%s\n", subject ? subject : "libtorque", text ? text : "", error > 0 ? ": " : "", error > 0 ? pbs_strerror(error) : "");
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

bool log_available(int type) { return type & FORCED || !log_event_mask || type & *log_event_mask; }
void log_err(int error, const char *routine, const char *text) { write_line(routine, text, error); }
void log_ext(int error, const char *routine, const char *text, int severity) { write_line(routine, text, error); }
void log_record(int type, int kind, const char *object, const char *text) { write_line(object, text, 0); }

void log_event(int type, int kind, const char *object, const char *text) {
  if (log_available(type)) write_line(object, text, 0);
}

CPLUSPLUS_NAME(log_available, _Z13log_availablei);
CPLUSPLUS_NAME(log_err, _Z7log_erriPKcS0_);
CPLUSPLUS_NAME(log_event, _Z9log_eventiiPKcS0_);
CPLUSPLUS_NAME(log_ext, _Z7log_extiPKcS0_i);
CPLUSPLUS_NAME(log_record, _Z10log_recordiiPKcS0_);
