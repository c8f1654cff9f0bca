package pathalias_test

import (
	"strings"
	"testing"

	"gridiron/policy/pathalias"
)

func TestAliasesApplyInTurnBetweenTheirHosts(t *testing.T) {
	aliases, err := pathalias.Parse("\uFEFF# comment\r\n\r\n/tmp_mnt//\t* * /\r\n/home/ login n1.example.org /nfs/login/ more words\n/nfs/login/a * * /a")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range [][4]string{
		{"/tmp_mnt/home/b", "login.example.org", "n1", "/nfs/login/b"},
		{"/tmp_mnt/home/a/x", "login", "n1", "/a/x"},
		{"/tmp_mnt/home/b", "other", "n1", "/home/b"},
		{"/home/b", "login", "n2", "/home/b"},
		{"/tmp_mnt2/x", "login", "n1", "/tmp_mnt2/x"},
		{"/x/home/b", "login", "n1", "/x/home/b"},
	} {
		if got := pathalias.Apply(aliases, c[0], c[1], c[2]); got != c[3] {
			t.Errorf("%v: got %s", c, got)
		}
	}
}

func TestAnAliasThatTheClusterHasAppliesOnce(t *testing.T) {
	cluster, _ := pathalias.Parse("/data * * /data/new")
	own, _ := pathalias.Parse("/data  *  *  /data/new\n/data/new/x * * /data/new/y")
	if got := pathalias.Apply(pathalias.Join(cluster, own), "/data/x", "a", "b"); got != "/data/new/y" {
		t.Error("got", got)
	}
}

func TestAShortLineIsQuoted(t *testing.T) {
	if _, err := pathalias.Parse("/a * * /b\n/c * /d\n"); err == nil || !strings.Contains(err.Error(), `"/c * /d"`) {
		t.Error("got", err)
	}
}
