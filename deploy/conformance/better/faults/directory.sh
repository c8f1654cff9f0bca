# shellcheck shell=bash
# A name service source called site, which stands in for LDAP. It has alice, and her group project (4100).
# While /etc/directory-away exists on a host it is unavailable there; while /etc/directory-empty does, it finds nothing.
need gcc gcc
cat >site.c <<'C'
#include <errno.h>
#include <grp.h>
#include <nss.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>
static enum nss_status answer(int found, int *error) {
  if (!access("/etc/directory-away", F_OK)) { *error = ENOENT; return NSS_STATUS_UNAVAIL; }
  return found && access("/etc/directory-empty", F_OK) ? NSS_STATUS_SUCCESS : NSS_STATUS_NOTFOUND;
}
static const struct passwd alice = {"alice", "x", 2001, 2001, "", "/home/alice", "/bin/bash"};
enum nss_status _nss_site_getpwnam_r(const char *name, struct passwd *user, char *room, size_t size, int *error) {
  *user = alice;
  return answer(!strcmp(name, "alice"), error);
}
enum nss_status _nss_site_getpwuid_r(uid_t uid, struct passwd *user, char *room, size_t size, int *error) {
  *user = alice;
  return answer(uid == 2001, error);
}
enum nss_status _nss_site_getgrgid_r(gid_t gid, struct group *group, char *room, size_t size, int *error) {
  static char *nobody[1];
  *group = (struct group){"project", "x", 4100, nobody};
  return answer(gid == 4100, error);
}
enum nss_status _nss_site_initgroups_dyn(const char *user, gid_t own, long *used, long *size, gid_t **gids, long limit, int *error) {
  enum nss_status status = answer(!strcmp(user, "alice") && *used < *size, error);
  if (status == NSS_STATUS_SUCCESS) (*gids)[(*used)++] = 4100;
  return status;
}
C
gcc -shared -fPIC -o libnss_site.so.2 site.c

# groups_from_directory HOST: alice stays in /etc/passwd, but gets a group from the directory.
groups_from_directory() { on "$1" sh -c 'cp libnss_site.so.2 /usr/lib/; sed -i "s/^group:.*/group: files site/" /etc/nsswitch.conf'; }

# alice_from_directory HOST: only the directory knows her.
alice_from_directory() {
  groups_from_directory "$1"
  on "$1" sh -c 'sed -i "/^alice:/d" /etc/passwd; sed -i "s/^passwd:.*/passwd: files site/" /etc/nsswitch.conf'
}
