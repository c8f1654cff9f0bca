package qconf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/sge/qconf/conffile"
	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// names splits an option's argument. Without one it means the global object.
func names(args []string) []string {
	if len(args) == 0 {
		return []string{config.Global}
	}
	return pattern.List(args[0])
}

func (s *session) formatAll(objects []*pb.Object) string {
	return strings.Join(render.Map(objects, func(object *pb.Object) string { return conffile.Format(object, s.fold) }), "")
}

func (k kind) showNames(_ *session, d *draft, _ []string) error {
	objects := slices.DeleteFunc(d.All(k.Kind), func(o *pb.Object) bool { return o.Name == config.Global && config.KeyOf(o).NamesHost() })
	if len(objects) == 0 {
		return errors.New(k.empty)
	}
	fmt.Println(strings.Join(render.Map(objects, (*pb.Object).GetName), "\n"))
	return nil
}

// each makes an action on each of the objects that are named. It reports those that do not exist.
func (k kind) each(act func(*session, *draft, *pb.Object) error) action {
	kinds := []pb.Kind{k.Kind}
	if (config.Key{Kind: k.Kind}).NamesHost() {
		kinds = append(kinds, execHosts.Kind, submitHosts.Kind, adminHosts.Kind, settings.Kind) // the last has host_aliases
	}
	return reading(func(s *session, d *draft, args []string) error {
		for _, name := range names(args) {
			switch object, unknown := d.Objects[d.key(k, name)], fmt.Errorf(k.unknown, name); {
			case object != nil:
				s.check(act(s, d, object))
			case k == users: // as in Grid Engine, an unknown user is no failure
				printError(unknown)
			default:
				s.check(unknown)
			}
		}
		return nil
	}, kinds...)
}

func (k kind) show(s *session, args []string) error {
	var between string
	return k.each(func(s *session, _ *draft, object *pb.Object) error {
		fmt.Print(between, conffile.Format(object, s.fold), render.If(k == settings, "\n"))
		between = render.If(k == userSets, "\n")
		return nil
	})(s, args)
}

func showResources(_ *session, d *draft, _ []string) error {
	fmt.Print(conffile.FormatResources(d.All(resources.Kind)))
	return nil
}

func showHead(_ *session, d *draft, _ []string) error {
	fmt.Println(d.head)
	return nil
}

func showGroupTree(_ *session, d *draft, group *pb.Object) error {
	printTree(d.Objects, "", group.Name)
	return nil
}

func showGroupHosts(_ *session, d *draft, group *pb.Object) error {
	if hosts := d.Expand(group.Name); len(hosts) > 0 {
		fmt.Println(strings.Join(hosts, " "))
	}
	return nil
}

func printTree(stored config.Objects, indent, name string) {
	fmt.Println(indent + name)
	for _, member := range config.Members(stored[config.Key{Kind: hostGroups.Kind, Name: name}]) {
		printTree(stored, indent+"   ", member)
	}
}

func showHost(s *session, _ *draft, host *pb.Object) error {
	status, err := s.cluster.Status(context.Background(), &pb.StatusRequest{Hosts: true, Place: &pb.Place{Hosts: []string{host.Name}}})
	if err != nil {
		return err
	}
	offers := render.Find(status.Hosts, func(h *pb.HostStatus) bool { return h.Name == host.Name }).GetOffers()
	loads := render.Filter(offers, func(o *pb.Offer) bool { return o.Source == pb.Offer_SOURCE_LOAD })
	values := render.Commas(loads, func(o *pb.Offer) string { return o.Name + "=" + loadValue(o) })
	processors := loadValue(render.Find(loads, func(o *pb.Offer) bool { return o.Name == "num_proc" }))
	shown := proto.CloneOf(host)
	at := slices.Index(shown.Settings, config.Find(shown, "complex_values")) + 1
	shown.Settings = slices.Insert(shown.Settings, at,
		&pb.Setting{Name: conffile.LoadValues, Value: cmp.Or(values, config.None)},
		&pb.Setting{Name: conffile.Processors, Value: cmp.Or(processors, "0")})
	fmt.Print(conffile.Format(shown, s.fold))
	return nil
}

func loadValue(offer *pb.Offer) string {
	switch value := offer.GetValue().(type) {
	case *pb.Offer_Integer:
		return strconv.FormatInt(value.Integer, 10)
	case *pb.Offer_Bytes:
		return fmt.Sprintf("%fM", value.Bytes/(1<<20))
	case *pb.Offer_Number:
		return fmt.Sprintf("%f", value.Number)
	case *pb.Offer_Seconds:
		return fmt.Sprintf("%.0f", value.Seconds)
	case *pb.Offer_Flag:
		return strconv.FormatBool(value.Flag)
	}
	return cli.Printable(offer.GetText())
}

func showQueues(s *session, args []string) error {
	if len(args) == 0 {
		fmt.Print(conffile.Format(config.Template(config.Key{Kind: queues.Kind, Name: templateName}), s.fold))
		return nil
	}
	kinds := []pb.Kind{queues.Kind}
	if strings.Contains(args[0], "@") {
		kinds = append(kinds, hostGroups.Kind)
	}
	d, err := s.read(kinds...)
	if err != nil {
		return err
	}
	for _, phrase := range names(args) {
		matches := matchQueues(d.Objects, phrase)
		if len(matches) == 0 {
			s.check(fmt.Errorf(queues.unknown, phrase))
		}
		fmt.Print(s.formatAll(matches))
	}
	return nil
}

// matchQueues gives the queues that match QUEUE, or the instances that match QUEUE@HOST or QUEUE@@GROUP.
func matchQueues(stored config.Objects, phrase string) (matches []*pb.Object) {
	queuePattern, hostPattern, onHosts := strings.Cut(phrase, "@")
	groups := config.Cluster{HostGroups: map[string][]string{}}
	for _, group := range stored.All(hostGroups.Kind) {
		groups.HostGroups[group.Name] = slices.Sorted(slices.Values(stored.Expand(group.Name)))
	}
	for _, queue := range stored.All(queues.Kind) {
		switch {
		case !pattern.Glob(queuePattern, queue.Name):
		case onHosts:
			hosts := slices.DeleteFunc(stored.Expand(config.Members(queue)...), func(host string) bool { return !groups.HostIn(hostPattern, host) })
			matches = append(matches, instances(stored, queue, hosts)...)
		default:
			matches = append(matches, queue)
		}
	}
	return matches
}

// instances returns a queue as it is on each of the hosts, with their overrides applied.
func instances(stored config.Objects, queue *pb.Object, hosts []string) []*pb.Object {
	objects := render.Map(hosts, func(string) *pb.Object { return &pb.Object{Kind: queue.Kind, Name: queue.Name} })
	for _, setting := range queue.Settings {
		winners, _ := stored.OverridesByHost(setting)
		for i, host := range hosts {
			local := &pb.Setting{Name: setting.Name, Value: setting.Value}
			if winner := winners[host]; winner != nil {
				local.Value = winner.Value
			} else if setting.Name == config.HostList {
				local.Name, local.Value = config.Hostname, host
			}
			objects[i].Settings = append(objects[i].Settings, local)
		}
	}
	return objects
}

// showDetached lists the overrides that apply to none of their queue's hosts. If there is any, qconf fails.
func showDetached(s *session, d *draft, _ []string) error {
	for _, queue := range d.All(queues.Kind) {
		spanned := render.Set(d.Expand(config.Members(queue)...))
		for _, setting := range queue.Settings {
			for _, override := range setting.Overrides {
				if !slices.ContainsFunc(d.Expand(override.Target), func(host string) bool { return spanned[host] }) {
					fmt.Printf("unused setting for attribute %q and host %q in queue %q.\n", setting.Name, override.Target, queue.Name)
					s.failed = true
				}
			}
		}
	}
	return nil
}

// showMatching lists the objects with a value that matches. The attribute is a pattern too.
func showMatching(s *session, args []string) error {
	word, attribute, wanted := args[0], args[1], args[2]
	k, err := kindNamed(word)
	if word == "queue_instance" {
		k, err = queues, nil
	}
	if err != nil {
		return err
	}
	d, err := s.read(k.Kind, hostGroups.Kind)
	if err != nil {
		return err
	}
	matches := func(setting *pb.Setting) bool {
		return pattern.Glob(attribute, setting.Name) && pattern.Glob(wanted, conffile.FormatValue(setting))
	}
	for _, object := range d.All(k.Kind) {
		if word != "queue_instance" {
			if slices.ContainsFunc(object.Settings, matches) {
				fmt.Println(object.Name)
			}
			continue
		}
		hosts := d.Expand(config.Members(object)...)
		for i, instance := range instances(d.Objects, object, hosts) {
			if slices.ContainsFunc(instance.Settings, matches) {
				fmt.Println(config.InstanceName{Queue: object.Name, Host: hosts[i]})
			}
		}
	}
	return nil
}
