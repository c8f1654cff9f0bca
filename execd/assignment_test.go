package execd

import "testing"

func TestAJobInheritsNothingThatIsMeantForTheService(t *testing.T) {
	got := inheritable([]string{"NOTIFY_SOCKET=/run/notify", "LICENCE=a=b", "PATH=/sbin"})
	if len(got) != 1 || string(got[0].Name) != "LICENCE" || string(got[0].Value) != "a=b" {
		t.Error("got", got)
	}
}
