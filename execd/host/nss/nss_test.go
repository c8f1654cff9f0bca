package nss

import (
	"slices"
	"sync"
	"testing"
)

func TestSourcesAreReadWithoutActionsAndComments(t *testing.T) {
	const config = "# hosts: nis\nhosts:files  mdns4 [ NOTFOUND=return !UNAVAIL=continue ]dns # ldap\n group :\tfiles [SUCCESS=merge] sss\npasswd: files [\n"
	for database, want := range map[Database][]string{Hosts: {"files", "mdns4", "dns"}, Group: {"files", "sss"}, Passwd: {"files"}, Initgroups: nil} {
		if got := parseSources(config, database); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", database, got, want)
		}
	}
}

func TestASourceThatIsNotInstalledIsUnavailable(t *testing.T) {
	for _, database := range []Database{Passwd, Group} {
		for source, want := range map[string]bool{"files": true, "nosuch": false} {
			if got, err := available(t.Context(), database, source); got != want || err != nil {
				t.Errorf("%s in %s: got %v and %v", source, database, got, err)
			}
		}
	}
}

func TestManyCallersGetAHostsAddresses(t *testing.T) {
	var callers sync.WaitGroup
	for range 200 {
		callers.Go(func() {
			if got := resolve(t.Context(), "localhost"); len(got) == 0 || !got[0].IsLoopback() {
				t.Errorf("localhost is %v", got)
			}
		})
	}
	callers.Wait()
}
