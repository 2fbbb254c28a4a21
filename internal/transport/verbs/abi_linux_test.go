//go:build (amd64 || arm64) && !android

package verbs

import (
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"reflect"
	"strings"
	"testing"
)

const headers = "#include <stddef.h>\n#include <infiniband/verbs.h>\n#include <rdma/rdma_cma.h>\n"

func compile(t *testing.T, source string) error {
	t.Helper()
	cc := exec.CommandContext(t.Context(), "cc", "-fsyntax-only", "-x", "c", "-")
	cc.Stdin = strings.NewReader(headers + source)
	if out, err := cc.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

func TestLayoutMatchesTheHeaders(t *testing.T) {
	if err := compile(t, ""); err != nil {
		t.Skipf("needs a C compiler, libibverbs-dev and librdmacm-dev: %v", err)
	}
	var source strings.Builder
	claim := func(format string, args ...any) {
		fmt.Fprintf(&source, "_Static_assert(%[1]s, %[1]q);\n", fmt.Sprintf(format, args...))
	}
	for _, s := range []struct {
		name   string
		mirror any
		whole  bool // Go allocates it, so its size matters too
	}{
		{"ibv_context", cContext{}, false},
		{"ibv_comp_channel", cCompChannel{}, false},
		{"ibv_mr", cMR{}, false},
		{"rdma_event_channel", cEventChannel{}, false},
		{"rdma_cm_id", cID{}, false},
		{"rdma_cm_event", cEvent{}, false},
		{"ibv_device_attr", cDeviceAttr{}, true},
		{"ibv_qp_init_attr", cQPInitAttr{}, true},
		{"ibv_sge", cSGE{}, true},
		{"ibv_send_wr", cSendWR{}, true},
		{"ibv_recv_wr", cRecvWR{}, true},
		{"ibv_wc", Completion{}, true},
		{"rdma_conn_param", cConnParam{}, true},
	} {
		mirror := reflect.TypeOf(s.mirror)
		if s.whole {
			claim("sizeof(struct %s) == %d", s.name, mirror.Size())
		}
		for field := range mirror.Fields() {
			if field.Name != "_" {
				claim("offsetof(struct %s, %s) == %d", s.name, field.Tag.Get("c"), field.Offset)
				claim("sizeof(((struct %s *)0)->%s) == %d", s.name, field.Tag.Get("c"), field.Type.Size())
			}
		}
	}
	for name, value := range map[string]any{
		"RDMA_CM_EVENT_ADDR_RESOLVED":   AddrResolved,
		"RDMA_CM_EVENT_ROUTE_RESOLVED":  RouteResolved,
		"RDMA_CM_EVENT_CONNECT_REQUEST": ConnectRequest,
		"RDMA_CM_EVENT_UNREACHABLE":     Unreachable,
		"RDMA_CM_EVENT_REJECTED":        Rejected,
		"RDMA_CM_EVENT_ESTABLISHED":     Established,
		"RDMA_CM_EVENT_DISCONNECTED":    Disconnected,
		"RDMA_CM_EVENT_DEVICE_REMOVAL":  DeviceRemoval,
		"RDMA_CM_EVENT_ADDR_CHANGE":     AddrChange,
		"RDMA_PS_TCP":                   portSpaceTCP,
		"IBV_QPT_RC":                    qpReliable,
		"IBV_ACCESS_LOCAL_WRITE":        accessLocalWrite,
		"IBV_ACCESS_REMOTE_WRITE":       accessRemoteWrite,
		"IBV_WR_RDMA_WRITE":             opWrite,
		"IBV_WR_SEND":                   opSend,
		"IBV_SEND_SIGNALED":             sendSignaled,
		"IBV_WC_SUCCESS":                0,
		"IBV_WC_WR_FLUSH_ERR":           statusFlushed,
		"IBV_WC_RETRY_EXC_ERR":          statusRetries,
		"AF_INET":                       familyIPv4,
		"AF_INET6":                      familyIPv6,

		"offsetof(struct sockaddr_in, sin_port)":       2,
		"offsetof(struct sockaddr_in, sin_addr)":       4,
		"offsetof(struct sockaddr_in6, sin6_port)":     2,
		"offsetof(struct sockaddr_in6, sin6_addr)":     8,
		"offsetof(struct sockaddr_in6, sin6_scope_id)": 24,
	} {
		claim("%s == %d", name, value)
	}
	if err := compile(t, source.String()); err != nil {
		t.Error(err)
	}
	claim("sizeof(struct ibv_sge) == 1")
	if compile(t, source.String()) == nil {
		t.Error("the compiler took a false claim")
	}
}

func TestMissingLibrary(t *testing.T) {
	err := bindAll("libcollage-absent.so.1", "")
	if text := fmt.Sprint(err); !errors.Is(err, errors.ErrUnsupported) ||
		!strings.Contains(text, "libcollage-absent.so.1") || !strings.Contains(text, "install rdma-core") {
		t.Errorf("got %v, want an unsupported error with the library and its package", err)
	}
}

func TestSockaddr(t *testing.T) {
	for _, text := range []string{"192.0.2.1:4242", "[2001:db8::1]:65535", "[fe80::1%3]:1"} {
		s, err := newSockaddr(netip.MustParseAddrPort(text))
		if err != nil || s.addrPort().String() != text {
			t.Errorf("%s came back as %v, %v", text, s, err)
		}
	}
}
