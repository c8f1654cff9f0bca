/* An MPI program whose rank 3 fails in the way that its argument names, and notes its host in WAY.host. The other ranks wait. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
  int rank;
  char host[64], name[64];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank != 3) return sleep(999);

  snprintf(name, sizeof name, "%s.host", argv[1]);
  gethostname(host, sizeof host);
  FILE *note = fopen(name, "w");
  fputs(host, note);
  fclose(note);
  usleep(300000); /* the others leave the barrier */
  if (!strcmp(argv[1], "abort")) MPI_Abort(MPI_COMM_WORLD, 7);
  if (!strcmp(argv[1], "kill")) raise(SIGKILL);
  return strcmp(argv[1], "stop") ? 3 : 0;
}
