/* Torque's calls to a node's resource monitor. Gridiron has none, so they fail with PBSE_NOSUP: ask pbs_statnode. */
#ifndef TORQUE_RM_H
#define TORQUE_RM_H

#ifdef __cplusplus
extern "C" {
#endif

int openrm(char *host, unsigned int port);
int closerm(int stream);
int closerm_err(int *error, int stream);
int downrm(int *error, int stream);
int configrm(int stream, int *error, char *file);
int begin_rm_req(int stream, int *error, int count);
int addreq(int stream, char *line);
int addreq_err(int stream, int *error, char *line);
char *getreq(int stream);
char *getreq_err(int *error, int stream);
int allreq(char *line);
int activereq(void);
int flushreq(void);
void fullresp(int full);

#ifdef __cplusplus
}
#endif
#endif
