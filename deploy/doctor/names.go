package doctor

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"gridiron/execd"
	"gridiron/execd/fsguard"
	"gridiron/execd/host/nss"
	"gridiron/execd/host/passwd"
)

const addToHosts = "add it to DNS or /etc/hosts"

// resolve asks the C library, as launchers do.
func resolve(ctx context.Context, name string) (netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	addresses, err := nss.LookupHost(ctx, name)
	if err != nil {
		return netip.Addr{}, errors.New("the name service does not answer")
	}
	if len(addresses) == 0 {
		return netip.Addr{}, errors.New("no such host")
	}
	return addresses[0], nil
}

func checkNames(ctx context.Context, f *facts) (findings []Finding) {
	own, _ := os.Hostname()
	peers := f.peers()
	if f.node != nil && f.node.Advertise != "" {
		own, _, _ = net.SplitHostPort(f.node.Advertise)
	}
	switch address, err := resolve(ctx, own); {
	case err != nil:
		findings = one(Failure.with(addToHosts, "this host, %s: %v", own, err))
	case address.IsLoopback() && own == address.String():
		return one(ok("the cluster is on the loopback, and needs none"))
	case address.IsLoopback() && len(peers) > 0:
		findings = one(Warning.with("give it its real address in /etc/hosts", "this host, %s, is %s, which some MPI libraries hand to other hosts", own, address))
	default:
		findings = one(ok("this host, %s, is %s", own, address))
	}
	for _, server := range cmp.Or(f.node, &execd.Status{}).Servers {
		server, _, _ = net.SplitHostPort(server)
		if address, err := resolve(ctx, server); err != nil {
			findings = append(findings, Failure.with(addToHosts, "the server, %s: %v", server, err))
		} else {
			findings = append(findings, ok("the server, %s, is %s", server, address))
		}
	}
	if len(peers) > 0 {
		findings = append(findings, judgePeers(ctx, peers))
	}
	return findings
}

func (f *facts) peers() (names []string) {
	for _, host := range f.status.GetHosts() {
		if host.Name != "global" && host.Name != f.status.Host {
			names = append(names, host.Name)
		}
	}
	return names
}

func judgePeers(ctx context.Context, peers []string) Finding {
	const atOnce, shown = 16, 5
	ctx, cancel := context.WithTimeout(ctx, 4*timeout)
	defer cancel()
	unknown := slices.Clone(peers)
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, peer := range peers {
		group.Go(func() error {
			if _, err := resolve(ctx, peer); err == nil {
				unknown[i] = ""
			}
			return nil
		})
	}
	_ = group.Wait()
	unknown = slices.DeleteFunc(unknown, func(peer string) bool { return peer == "" })
	slices.Sort(unknown)
	if len(unknown) > 0 {
		return Warning.with("add them to DNS or /etc/hosts, or parallel jobs and the delivery of output may fail",
			"%d of %d other nodes do not resolve, such as %s", len(unknown), len(peers), strings.Join(unknown[:min(shown, len(unknown))], ", "))
	}
	return ok("every other node resolves (%d)", len(peers))
}

func checkUsers(ctx context.Context, _ *facts) []Finding {
	const remedy = "check /etc/nsswitch.conf, and SSSD or LDAP"
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// Ask for a name that no local file has, so that the lookup goes all the way to the directory server.
	if _, err := nss.Get(ctx, nss.Passwd, "gridiron-doctor"); err != nil {
		return one(Failure.with(remedy, "the name service has not answered in %s", timeout))
	}
	account, err := passwd.ByUID(ctx, uint32(os.Getuid()))
	if err != nil {
		return one(Failure.with(remedy, "%v", err))
	}
	for _, database := range []nss.Database{nss.Passwd, nss.Group} {
		if outages, _ := nss.Outages(ctx, database); outages != nil {
			return one(Warning.with("start it, or take it out of /etc/nsswitch.conf: jobs may wait for it", "the source %q of %s is unavailable", outages[0].Source, database))
		}
	}
	home := string(account.Home)
	if err := fsguard.Do(home, func() error { _, err := os.Stat(home); return err }); err != nil {
		return one(Warning.with("mount it: jobs start there", "the home of %s: %v", account.User.Name, err))
	}
	return one(ok("%s has uid %d, and a home in %s", account.User.Name, account.User.Uid, home))
}
