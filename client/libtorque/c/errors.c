/* Error numbers, in the words that tools match on. */
#include <string.h>

#include "internal.h"

int pbs_errno;

#define TEXT(name) [PBSE_##name - PBSE_]
static char *const texts[] = {
    [0] = "no error",
    TEXT(UNKJOBID) = "Unknown Job Id Error",
    TEXT(NOATTR) = "Undefined attribute ",
    TEXT(ATTRRO) = "Cannot set attribute, read only or insufficient permission ",
    TEXT(IVALREQ) = "Invalid request",
    TEXT(PERM) = "Unauthorized Request ",
    TEXT(BADHOST) = "Access from host not allowed, or unknown host",
    TEXT(SYSTEM) = " System error: ",
    TEXT(UNKSIG) = "Unknown/illegal signal name",
    TEXT(BADATVAL) = "Illegal attribute or resource value for",
    TEXT(MODATRRUN) = "Cannot modify attribute while job running ",
    TEXT(BADSTATE) = "Request invalid for state of job",
    TEXT(UNKQUE) = "Unknown queue",
    TEXT(QUNOENB) = "Queue is not enabled",
    TEXT(QACESS) = "Access to queue is denied",
    TEXT(BADUSER) = "Bad UID for job execution",
    TEXT(QUEEXIST) = "Queue already exists",
    TEXT(QUEBUSY) = "Cannot delete busy queue",
    TEXT(NOSUP) = "No support for requested service",
    TEXT(PROTOCOL) = "Batch protocol error",
    TEXT(NOCONNECTS) = "No free connections",
    TEXT(NOSERVER) = "No server specified",
    TEXT(UNKRESC) = "Unknown resource type ",
    TEXT(EXCQRESC) = "Job exceeds queue resource limits",
    TEXT(QUENODFLT) = "No default queue specified",
    TEXT(NORERUN) = "job is not rerunnable",
    TEXT(ROUTEREJ) = "Job rejected by all possible destinations (check syntax, queue resources, ...)",
    TEXT(BADSCRIPT) = "(qsub) cannot access script file",
    TEXT(RESCUNAV) = "Resource temporarily unavailable",
    TEXT(BADGRP) = "Bad GID for job execution",
    TEXT(MAXQUED) = "Maximum number of jobs already in queue",
    TEXT(BADDEPEND) = "Invalid Job Dependency",
    TEXT(UNKNODE) = "Unknown node ",
    TEXT(NODEEXIST) = "Node name already exists",
    TEXT(MAXUSERQUED) = "Maximum number of jobs already in queue for user",
    TEXT(BAD_ARRAY_REQ) = "Bad Job Array Request",
    TEXT(MEM_MALLOC) = "Out of memory",
    TEXT(INVALID_SYNTAX) = "Command syntax invalid",
};

char *pbse_to_txt(int error) {
  if (error == PBSE_NONE) return texts[0];
  return error >= PBSE_ && (size_t)(error - PBSE_) < sizeof texts / sizeof *texts ? texts[error - PBSE_] : NULL;
}

char *pbs_strerror(int error) {
  char *text = pbse_to_txt(error);
  return text ? text : strerror(error);
}
