package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// CredentialKind is one of the names under which maui.cfg knows a job. The numbers are those of pb.FairShare_Kind.
type CredentialKind uint8

// Everybody is the credential that all jobs have, and a class is a queue.
const (
	Everybody CredentialKind = iota
	OfUser
	OfGroup
	OfAccount
	OfQOS
	OfClass
	credentialKinds
)

var credentialKeys = [credentialKinds]string{"SYSCFG", "USERCFG", "GROUPCFG", "ACCOUNTCFG", "QOSCFG", "CLASSCFG"}

func (k CredentialKind) String() string {
	return [credentialKinds]string{"the cluster", "user", "group", "account", "QOS", "queue"}[k]
}

// DefaultName names the credential whose settings hold for all others of its kind. It is also the partition of a host that has none.
const DefaultName = "DEFAULT"

// Credential is a user, a group, an account, a quality of service or a queue.
type Credential struct {
	Kind CredentialKind
	Name string
}

// Key is the credential as maui.cfg writes it.
func (c Credential) Key() string { return credentialKeys[c.Kind] + "[" + c.Name + "]" }

func (c Credential) String() string {
	if c.Kind == Everybody {
		return c.Kind.String()
	}
	return c.Kind.String() + " " + c.Name
}

// ParseCredential is the reverse of Key.
func ParseCredential(key string) (Credential, bool) {
	word, rest, _ := strings.Cut(key, "[")
	name, closed := strings.CutSuffix(rest, "]")
	kind := slices.Index(credentialKeys[:], word)
	return Credential{CredentialKind(max(kind, 0)), name}, kind >= 0 && closed && name != "" && checkPrintable(name) == nil
}

// Credentials are a job's, by kind. A name is empty if the job has none of that kind.
type Credentials [credentialKinds]string

// CredentialsOf gives those of a job in a queue. A job without a QOS has the one called DEFAULT.
func CredentialsOf(owner *pb.User, group, account, qos, queue string) Credentials {
	return Credentials{DefaultName, owner.GetName(), cmp.Or(group, owner.GetGroup()), account, cmp.Or(qos, DefaultName), queue}
}

// All yields the credentials that the job has.
func (c *Credentials) All(yield func(Credential) bool) {
	for kind, name := range c {
		if name != "" && !yield(Credential{CredentialKind(kind), name}) {
			return
		}
	}
}

// CredentialPolicy is what maui.cfg says of a credential.
type CredentialPolicy struct {
	// Priority is nil if none is set.
	Priority *float64
	Target   Target
	Caps     []Cap
	// QOS and Partitions are what the credential gives access to.
	QOS, Partitions Choices
	// The jobs of a Preemptor may preempt those of a Preemptee.
	Preemptor, Preemptee bool
}

// Choices are the names that a job may pick from. The Default is among them.
type Choices struct {
	List    []string
	Default string
}

// Has reports whether a name may be picked.
func (c Choices) Has(name string) bool { return name == c.Default || slices.Contains(c.List, name) }

// Target is the part of the cluster's use that a credential should have.
type Target struct {
	// Percent is 0 if there is no target.
	Percent float64
	// A Floor only raises the priority of jobs, and a Ceiling only lowers it.
	Floor, Ceiling bool
}

func parseTarget(text string) (t Target, err error) {
	t.Floor, t.Ceiling = strings.HasSuffix(text, "+"), strings.HasSuffix(text, "-")
	t.Percent, err = strconv.ParseFloat(strings.TrimRight(text, "+-%"), 64)
	if err != nil || !(t.Percent >= 0 && t.Percent <= 100) {
		return t, fmt.Errorf("%q is not a number from 0 to 100, which + or - may follow", text)
	}
	return t, nil
}

var noPolicy CredentialPolicy

// Policy gives what holds for a credential. It is never nil.
func (c *Cluster) Policy(of Credential) *CredentialPolicy {
	return cmp.Or(c.credentials[of], c.credentials[Credential{of.Kind, DefaultName}], &noPolicy)
}

// NamedCredentials yields those that maui.cfg has a line for, in no order.
func (c *Cluster) NamedCredentials(yield func(Credential) bool) {
	for credential := range c.credentials {
		if credential.Name != DefaultName && !yield(credential) {
			return
		}
	}
}

// HasQOS reports whether maui.cfg defines a quality of service, or gives anybody access to it.
func (c *Cluster) HasQOS(name string) bool {
	for credential, policy := range c.credentials {
		if credential == (Credential{OfQOS, name}) || policy.QOS.Has(name) {
			return true
		}
	}
	return false
}

// Choices gathers what a job's credentials give it access to. The default of its user goes first, and the cluster's last.
func (c *Cluster) Choices(job Credentials, of func(*CredentialPolicy) Choices) (all Choices) {
	for _, kind := range [...]CredentialKind{OfUser, OfGroup, OfAccount, OfQOS, OfClass, Everybody} {
		if job[kind] == "" {
			continue
		}
		own := of(c.Policy(Credential{kind, job[kind]}))
		all.List, all.Default = append(all.List, own.List...), cmp.Or(all.Default, own.Default)
		if own.Default != "" {
			all.List = append(all.List, own.Default)
		}
	}
	return all
}

// PartitionsFor lists the partitions that a job has access to, its default first. Unless SYSCFG has a PLIST, that is all of them.
func (c *Cluster) PartitionsFor(job Credentials) []string {
	own := c.Choices(job, func(p *CredentialPolicy) Choices { return p.Partitions })
	names := slices.DeleteFunc(slices.Clone(c.Partitions), func(name string) bool { return c.closedPartitions && !own.Has(name) && !own.Has("ALL") })
	if i := slices.Index(names, own.Default); i > 0 {
		return slices.Concat(names[i:i+1], names[:i], names[i+1:])
	}
	return names
}

func credentialAttributes(p *CredentialPolicy) []Attribute {
	priority := scalar(&p.Priority, func(text string) (*float64, error) {
		number := new(float64)
		return number, integer(number, -1e15, 1e15).set(nil, text)
	})
	table := []Attribute{
		{"PRIORITY", None, optional(&p.Priority, priority), "What its jobs gain in priority, before the weights."},
		{"FSTARGET", "0", scalar(&p.Target, parseTarget), "Its fair share, in per cent. With + after it, that only raises priority, and with - it only lowers it."},
		{"QLIST", None, names(&p.QOS.List), "The qualities of service that its jobs may ask for."},
		{"QDEF", None, word(&p.QOS.Default), "The one that they get if they ask for none."},
		{"PLIST", None, names(&p.Partitions.List), "The partitions that its jobs may use. All are open to everybody, unless SYSCFG has a PLIST."},
		{"PDEF", None, word(&p.Partitions.Default), "The one that they try first."},
		{"FLAGS", None, flags([]string{"PREEMPTOR", "PREEMPTEE"}, &p.Preemptor, &p.Preemptee).separatedBy(","), "A job with PREEMPTOR has rerunnable jobs with PREEMPTEE put back in the queue. Also QFLAGS and JOBFLAGS."},
	}
	for unit, name := range [...]string{InJobs: "MAXJOB", InProcessors: "MAXPROC", InNodes: "MAXNODE", InMegabytes: "MAXMEM"} {
		for per, suffix := range [...]string{Everybody: "", OfUser: "[USER]", OfGroup: "[GROUP]"} {
			limit := Cap{Setting: name + suffix, Unit: Unit(unit), Per: CredentialKind(per)}
			help := fmt.Sprintf("How many %s its running jobs may come to", limit.Unit)
			if limit.Per != Everybody {
				help += ", for each " + limit.Per.String()
			}
			table = append(table, Attribute{limit.Setting, "0", p.limit(limit), help + "."})
		}
	}
	return table
}

var limitForm = pattern.LazyRegexp(`^(?:(\d{1,15}),)?(\d{1,15})$`)

// limit takes HARD or SOFT,HARD.
func (p *CredentialPolicy) limit(limit Cap) Syntax {
	return Syntax{set: func(c *compiler, text string) error {
		parts := limitForm().FindStringSubmatch(text)
		if parts == nil {
			return fmt.Errorf("%q is not a limit: write a whole number, or SOFT,HARD", text)
		}
		limit.Soft, _ = strconv.ParseFloat(parts[1], 64) // an absent one is 0
		limit.Hard, _ = strconv.ParseFloat(parts[2], 64)
		if limit.Hard > 0 && limit.Soft > limit.Hard {
			return errors.New("the soft limit is above the hard one")
		}
		c.addCap(&p.Caps, limit)
		return nil
	}}
}

// credential lays a credential's own settings over those of DEFAULT.
func (c *compiler) credential(object *pb.Object) error {
	credential, _ := ParseCredential(object.Name) // CheckName has passed it
	fallback := c.objects[Key{object.Kind, Credential{credential.Kind, DefaultName}.Key()}]
	if credential.Kind == Everybody {
		c.cluster.closedPartitions = Find(object, "PLIST") != nil
	}
	policy := new(CredentialPolicy)
	c.cluster.credentials[credential] = policy
	return c.read(&pb.Object{Kind: object.Kind, Name: object.Name, Settings: slices.Concat(object.Settings, fallback.GetSettings())}, credentialAttributes(policy))
}
