/* pbscall CALL OBJECT ARGUMENT EXTEND [NAME[.RESOURCE][=VALUE]]...: makes one of libtorque's batch calls, and prints the answer. */
#include <pbs_error.h>
#include <pbs_ifl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define IS(name) !strcmp(call, name)

static char *cut(char *text, char mark) {
  char *at = strchr(text, mark);
  if (at) *at++ = '\0';
  return at;
}

int main(int argc, char **argv) {
  char *call = argv[1], *object = argv[2], *argument = argv[3], *extend = argv[4], *id = NULL;
  struct attropl *list = NULL;
  while (argc > 5) {
    struct attropl *a = calloc(1, sizeof *a);
    a->name = argv[--argc];
    a->value = cut(a->name, '=');
    a->resource = cut(a->name, '.');
    a->op = IS("selstat") ? EQ : SET;
    a->next = list;
    list = a;
  }
  int server = pbs_connect(IS("connect") ? object : pbs_default());
  if (server <= 0) return printf("connect %d, error %d\n", server, pbs_errno), 0;

  struct batch_status *found = NULL;
  if (IS("connect")) puts(pbs_server);
  if (IS("submit")) id = pbs_submit(server, list, object, argument, extend);
  if (IS("alter")) pbs_alterjob(server, object, (struct attrl *)list, extend);
  if (IS("delete")) pbs_deljob(server, object, extend);
  if (IS("hold")) pbs_holdjob(server, object, argument, extend);
  if (IS("release")) pbs_rlsjob(server, object, argument, extend);
  if (IS("signal")) pbs_sigjob(server, object, argument, extend);
  if (IS("setnode")) pbs_manager(server, MGR_CMD_SET, MGR_OBJ_NODE, object, list, extend);
  if (IS("statjob")) found = pbs_statjob(server, object, (struct attrl *)list, extend);
  if (IS("statnode")) found = pbs_statnode(server, object, (struct attrl *)list, extend);
  if (IS("statque")) found = pbs_statque(server, object, (struct attrl *)list, extend);
  if (IS("statserver")) found = pbs_statserver(server, (struct attrl *)list, extend);
  if (IS("selstat")) found = pbs_selstat(server, list, extend);
  pbs_disconnect(server);

  if (pbs_errno) printf("error %d %s\n", pbs_errno, pbs_strerror(pbs_errno));
  if (id) puts(id);
  for (struct batch_status *each = found; each; each = each->next)
    for (struct attrl *a = each->attribs; a; a = a->next) printf("%s %s %s %s\n", each->name, a->name, a->resource ? a->resource : "-", a->value);
  pbs_statfree(found);
  return 0;
}
