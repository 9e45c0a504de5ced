package proxy

import (
	"context"
	"net"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

// services are those whose SRV records can be looked up below an allowed name.
// The list is fixed, because a label of the session's choice could carry data out.
var services = []string{
	"_caldavs", "_carddavs", "_etcd-client", "_etcd-client-ssl", "_grpclb", "_http", "_https", "_imap", "_imaps",
	"_kerberos", "_ldap", "_ldaps", "_matrix", "_matrix-fed", "_mongodb", "_mysql", "_mysqlx", "_postgresql",
	"_sip", "_sips", "_submission", "_submissions", "_xmpp-client", "_xmpp-server",
}

// serviceHost returns NAME for _SERVICE._tcp.NAME or _SERVICE._udp.NAME, if the service is on the list.
func serviceHost(name string) (string, bool) {
	labels := strings.SplitN(name, ".", 3)
	if len(labels) < 3 || !slices.Contains(services, labels[0]) || (labels[1] != "_tcp" && labels[1] != "_udp") {
		return "", false
	}
	return labels[2], true
}

// recordLookup asks a resolver for one type of record. The name ends in a dot, so no search domain is tried.
type recordLookup func(ctx context.Context, name string) ([]dnsmessage.ResourceBody, error)

// recordLookups has the types that are answered with the real records.
var recordLookups = map[dnsmessage.Type]recordLookup{
	dnsmessage.TypeSRV:   lookUpSRV,
	dnsmessage.TypeTXT:   lookUpTXT,
	dnsmessage.TypeMX:    lookUpMX,
	dnsmessage.TypeNS:    lookUpNS,
	dnsmessage.TypeCNAME: lookUpCNAME,
}

func lookUpSRV(ctx context.Context, name string) (records []dnsmessage.ResourceBody, err error) {
	_, found, err := net.DefaultResolver.LookupSRV(ctx, "", "", name)
	for _, srv := range found {
		records = append(records, &dnsmessage.SRVResource{Priority: srv.Priority, Weight: srv.Weight, Port: srv.Port, Target: wireName(srv.Target)})
	}
	return records, err
}

// lookUpTXT splits each record again, since the resolver has joined its strings.
func lookUpTXT(ctx context.Context, name string) (records []dnsmessage.ResourceBody, err error) {
	const longest = 255
	found, err := net.DefaultResolver.LookupTXT(ctx, name)
	for _, text := range found {
		var parts []string
		for len(text) > longest {
			parts = append(parts, text[:longest])
			text = text[longest:]
		}
		records = append(records, &dnsmessage.TXTResource{TXT: append(parts, text)})
	}
	return records, err
}

func lookUpMX(ctx context.Context, name string) (records []dnsmessage.ResourceBody, err error) {
	found, err := net.DefaultResolver.LookupMX(ctx, name)
	for _, mx := range found {
		records = append(records, &dnsmessage.MXResource{Pref: mx.Pref, MX: wireName(mx.Host)})
	}
	return records, err
}

func lookUpNS(ctx context.Context, name string) (records []dnsmessage.ResourceBody, err error) {
	found, err := net.DefaultResolver.LookupNS(ctx, name)
	for _, ns := range found {
		records = append(records, &dnsmessage.NSResource{NS: wireName(ns.Host)})
	}
	return records, err
}

// lookUpCNAME finds no record for a name that is its own canonical name.
func lookUpCNAME(ctx context.Context, name string) ([]dnsmessage.ResourceBody, error) {
	canonical, err := net.DefaultResolver.LookupCNAME(ctx, name)
	target := wireName(canonical)
	if err != nil || strings.EqualFold(target.String(), name) {
		return nil, err
	}
	return []dnsmessage.ResourceBody{&dnsmessage.CNAMEResource{CNAME: target}}, nil
}

// wireName returns a name from the resolver as a record holds it.
func wireName(text string) dnsmessage.Name {
	name, _ := dnsmessage.NewName(strings.TrimSuffix(text, ".") + ".") // The resolver has checked its length.
	return name
}
