package qconf

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"gridiron/client/clienttest"
	"gridiron/policy/config"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestWhatIsShownCanBeReadBack(t *testing.T) {
	clienttest.Serve(t, clienttest.New())
	for show, replace := range map[string]string{"-sq all.q": "-Mq", "-sp mpi": "-Mp", "-shgrp @allhosts": "-Mhgrp", "-se n1": "-Me", "-sc": "-Mc", "-ssconf": "-Msconf"} {
		before := clienttest.Run(t, Qconf, show)
		if said := clienttest.Run(t, Qconf, replace+" "+write(t, before)); strings.Contains(said, "exit") || strings.Contains(said, "warning") {
			t.Errorf("%s: %s", replace, said)
		}
		clienttest.Expect(t, Qconf, show, strings.TrimSuffix(before, "\n"))
	}
}

func TestAnObjectsLife(t *testing.T) {
	clienttest.Serve(t, clienttest.New())
	file := write(t, "name genome\nfshare 5\n")
	clienttest.Expect(t, Qconf, "-sprjl", "! no project list defined\nexit 1")
	clienttest.Expect(t, Qconf, "-Mprj "+file, "! genome is not known as a project\nexit 1")
	clienttest.Expect(t, Qconf, "-Aprj "+file+" -sprjl", "genome\n! ann@head added \"genome\" to project list")
	clienttest.Expect(t, Qconf, "-Aprj "+file, "! project \"genome\" already exists\nexit 1")
	clienttest.ExpectParts(t, Qconf, "-Mprj "+write(t, "name genome\n"), "! warning: there is no fshare line, so it goes from 5 to its default, 0")
	wrong := write(t, "name genome\n\nfshare lots\n")
	clienttest.ExpectParts(t, Qconf, "-Mprj "+wrong, "! "+wrong+":3: ", "exit 1")
	clienttest.Expect(t, Qconf, "-dprj nosuch,genome", "! denied: project \"nosuch\" does not exist\n! ann@head removed \"genome\" from project list\nexit 1")
}

func TestOneComplexEntrysLife(t *testing.T) {
	clienttest.Serve(t, clienttest.New())
	entry := "name seats\nshortcut se\ntype INT\nrelop <=\nrequestable YES\nconsumable YES\ndefault 0\nurgency "
	clienttest.ExpectParts(t, Qconf, "-Ace "+write(t, entry+"0\n")+" -scel", "\nseats\n", `added "seats" to complex entry list`)
	clienttest.ExpectParts(t, Qconf, "-Mce "+write(t, entry+"7\n")+" -sce seats", "name        seats\nshortcut    se\n", "urgency     7\n")
	clienttest.ExpectParts(t, Qconf, "-dce seats -sce seats", `removed "seats"`, `! Complex attribute "seats" does not exist`, "exit 1")
}

func TestAttributeVerbs(t *testing.T) {
	clienttest.Serve(t, clienttest.New())
	clienttest.Run(t, Qconf, "-au x a,b")
	for _, step := range [][3]string{
		{"-aattr queue user_lists a all.q", "user_lists", "a"},
		{"-aattr queue user_lists b,a all.q", "user_lists", "a b"},
		{"-dattr queue user_lists a all.q", "user_lists", "b"},
		{"-rattr queue user_lists a all.q@n1", "user_lists", "b,[n1=a]"},
		{"-aattr queue user_lists nosuch all.q", "user_lists", "b,[n1=a]"},
		{"-purge queue user_* all.q@n1", "user_lists", "b"},
		{"-mattr queue priority [@allhosts=-5] all.q", "priority", "0,[@allhosts=-5]"},
		{"-dattr queue priority -5 all.q@@allhosts", "priority", "0"},
		{"-aattr queue complex_values h_vmem=1G all.q", "complex_values", "h_vmem=1G"},
		{"-mattr queue complex_values h_vmem=2G all.q", "complex_values", "h_vmem=2G"},
		{"-mattr queue qtype BATCH all.q", "qtype", "BATCH"},
	} {
		clienttest.Run(t, Qconf, step[0])
		clienttest.ExpectParts(t, Qconf, "-sq all.q", fmt.Sprintf("\n%-21s %s\n", step[1], step[2]))
	}
	clienttest.Expect(t, Qconf, "-sobjl queue_instance hostname n2", "all.q@n2")
}

func TestShareTreeNodes(t *testing.T) {
	clienttest.Serve(t, clienttest.New())
	clienttest.Expect(t, Qconf, "-sst -sstree", "! No sharetree\n! no sharetree element\nexit 1")
	clienttest.Run(t, Qconf, "-Auser "+write(t, "name b\n"))
	clienttest.Expect(t, Qconf, "-astnode /a=3,/b=1,a.default=2 -mstnode /b=4", "! modified sharetree\n! modified sharetree")
	const tree = "Root=1\n   a=3\n      default=2\n   b=4"
	clienttest.Expect(t, Qconf, "-sst", tree)
	clienttest.Expect(t, Qconf, "-sstnode /a", "/a=3\n/a/default=2")
	// A list of nodes changes as a whole or not at all.
	clienttest.Expect(t, Qconf, "-dstnode /b,/a -sst", tree+"\n! /a: can't delete nodes with children\nexit 1")
	clienttest.Expect(t, Qconf, "-mstnode /no=1,/b=5 -sstnode /b", "/b=5\n! Unable to locate /no in sharetree\n! modified sharetree")
	clienttest.Expect(t, Qconf, "-dstnode /no", "! Unable to locate /no in sharetree\n! no modifications to sharetree\nexit 1")
}

func TestQuotaRules(t *testing.T) {
	clienttest.Serve(t, clienttest.New())
	clienttest.Run(t, Qconf, "-Arqs "+write(t, "{\nname one\nlimit name r users * to slots=4\n}\n{\nname two\nlimit to slots=9\n}\n"))
	clienttest.Run(t, Qconf, "-mattr resource_quota limit slots=5 one/r")
	clienttest.ExpectParts(t, Qconf, "-srqs o*", "to slots=5\n}\n")
	clienttest.Run(t, Qconf, "-Mrqs "+write(t, clienttest.Run(t, Qconf, "-srqs two")))
	clienttest.Expect(t, Qconf, "-srqsl", "two")
}

func TestEditor(t *testing.T) {
	s := clienttest.Serve(t, clienttest.New())
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv("EDITOR", "true")
	clienttest.Expect(t, Qconf, "-mp mpi", "! file unchanged\nexit 1")
	t.Setenv("EDITOR", "sed -i 's/^slots .*/slots 7/'")
	clienttest.ExpectParts(t, Qconf, "-ap a,b -sp b", "slots              7\n", `added "a" to`, `added "b" to`)
	t.Setenv("EDITOR", "sed -i 's/^pe_name .*/pe_name c/'")
	clienttest.ExpectParts(t, Qconf, "-mp a", `"a" cannot be renamed to "c"`, "your text is kept in "+os.TempDir(), "exit 1")
	s.Caller.Manager = false
	for _, line := range []string{"-mp a,b", "-mc", "-mstree", "-arqs"} {
		clienttest.Expect(t, Qconf, line, "! denied: \"ann\" must be manager for this operation\nexit 1")
	}
}

// contested lets somebody else add a user to a list just before the first change arrives.
type contested struct {
	*clienttest.Server
	rival sync.Once
}

func (c *contested) Configure(ctx context.Context, request *pb.ConfigureRequest) (_ *pb.ConfigureResponse, conflict error) {
	c.rival.Do(func() {
		key := config.Key{Kind: userSets.Kind, Name: "team"}
		c.Config[key], conflict = config.Template(key, config.Entries, "eve"), wire.Refuse(pb.Problem_KIND_CONFLICT, "changed meanwhile")
	})
	if conflict != nil {
		return nil, conflict
	}
	return c.Server.Configure(ctx, request)
}

func TestARivalsChangeIsNotLost(t *testing.T) {
	clienttest.Serve(t, &contested{Server: clienttest.New()})
	clienttest.Expect(t, Qconf, "-au bob team", `! added "bob" to access list "team"`)
	clienttest.ExpectParts(t, Qconf, "-su team", "entries eve,bob\n")
}
