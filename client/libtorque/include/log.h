/* The log of Torque's daemons, which pbs_python wraps. Here it is the program's standard error, and no file can be opened for it. */
#ifndef LOG_H
#define LOG_H

#include <pthread.h>
#include <stdbool.h>

#define LOG_BUF_SIZE 16384

#ifdef __cplusplus
extern "C" {
#endif

void log_err(int error, const char *routine, const char *text);
void log_ext(int error, const char *routine, const char *text, int severity);
/* Only the types in *log_event_mask are written. */
void log_event(int type, int kind, const char *object, const char *text);
void log_record(int type, int kind, const char *object, const char *text);
bool log_available(int type);

extern long *log_event_mask;
/* For the caller's own use. */
extern char log_buffer[LOG_BUF_SIZE];
extern pthread_mutex_t log_mutex, job_log_mutex;
extern int chk_file_sec_stderr;

/* These fail with PBSE_NOSUP. */
int log_init(const char *suffix, const char *host);
int log_open(char *file, char *folder);
void log_close(int announce);
void log_roll(int depth);
long log_size(void);
int log_remove_old(char *folder, unsigned long seconds);
int chk_file_sec(const char *path, int is_folder, int sticky, int disallowed, int whole_path, char *message);
int setup_env(char *file);

#ifdef __cplusplus
}
#endif
#endif
