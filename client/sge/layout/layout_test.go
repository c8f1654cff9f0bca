package layout

import (
	"path/filepath"
	"reflect"
	"testing"

	"gridiron/execd/host/hostfs"
)

func TestTheUserBeatsTheCluster(t *testing.T) {
	dir := t.TempDir()
	t.Setenv(hostfs.SocketVariable, filepath.Join(dir, hostfs.ServerSocket))
	if err := hostfs.PublishDialect(dir, "univa"); err != nil {
		t.Fatal(err)
	}
	for own, want := range map[string]*Layout{"": Univa(), "UNIVA": Univa(), "sge": Stock(), "torque": Stock()} {
		t.Setenv(hostfs.DialectVariable, own)
		if got := Chosen(); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v", own, got)
		}
	}
}
