// Package hostname brings host names to the one form in which they are
// compared: lower-case ASCII, with no dot at the end.
package hostname

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

const maxLength = 253

var (
	// Underscores are not in the standard, but are in real names.
	profile = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	plain   = lazy.Regexp(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)
)

// Name returns the form of a name or an address.
func Name(text string) (string, error) {
	if addr, err := netip.ParseAddr(text); err == nil && addr.Zone() == "" {
		return addr.Unmap().String(), nil
	}
	if len(text) <= 4*maxLength && utf8.ValidString(text) {
		name, err := profile.ToASCII(text)
		name = strings.TrimSuffix(name, ".")
		if err == nil && len(name) <= maxLength && plain().MatchString(name) {
			return name, nil
		}
	}
	return "", fmt.Errorf("%.80q is not a host name", text)
}

// Pattern returns the form of a value of --host: a name, *.suffix, or a URL.
func Pattern(text string) (string, error) {
	if _, err := netip.ParseAddr(text); err != nil && strings.ContainsAny(text, ":/") {
		text, err = hostOf(text)
		if err != nil {
			return "", err
		}
	}
	suffix, wild := strings.CutPrefix(text, "*.")
	if strings.Trim(text, "*.") == "" && text != "" {
		return "", fmt.Errorf("%q would allow every host: for that, use --network https", text)
	}
	name, err := Name(suffix)
	if err != nil || !wild {
		return name, err
	}
	if public, official := publicsuffix.PublicSuffix(name); (public == name && official) || !strings.Contains(name, ".") {
		return "", fmt.Errorf("*.%s would allow anyone's host: name a domain below it", name)
	}
	if _, err := netip.ParseAddr(name); err == nil {
		return "", fmt.Errorf("%q puts a wildcard before an address", text)
	}
	return "*." + name, nil
}

func hostOf(text string) (string, error) {
	pasted := strings.Contains(text, "://")
	if !pasted {
		text = "//" + text
	}
	u, err := url.Parse(text)
	if err != nil { // the text may hold a password, so it is not repeated
		return "", fmt.Errorf("a host is neither a name nor a URL: %w", errors.Unwrap(err))
	}
	if port := u.Port(); !pasted && port != "" && port != "443" {
		return "", fmt.Errorf("--host opens port 443 alone: for %s, use --connect", u.Host)
	}
	return u.Hostname(), nil
}

var sharedSpace, nat64, thisNetwork = netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("64:ff9b::/96"), netip.MustParsePrefix("0.0.0.0/8")

// Metadata reports whether a host may be a cloud's metadata service, which hands out the machine's credentials.
func Metadata(host string) bool {
	addr, _ := netip.ParseAddr(host)
	return addr.IsLinkLocalUnicast() || strings.HasPrefix(host, "metadata.") || strings.HasPrefix(host, "fd00:ec2:")
}

// Public is false for an address of this machine or its own networks.
func Public(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !sharedSpace.Contains(addr) && !thisNetwork.Contains(addr)
}
