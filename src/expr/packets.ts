// The headers of an skb. The kernel's own ip_hdr() trusts its caller to know the packet; a probe sees packets of every
// kind, so these give NULL unless the header is there.

import { reach, recordNameOf, structNamed } from './access';
import { decodedType, pointerTo, type TypeScope } from './c-types';
import { describe, Misfit, type Operand, scalarOf, valueAt } from './operand';
import { choice, constant, load, operation, plus, type Term } from './term';
import type { SourceSpan } from './tokens';

/** Each `etherType` is as it lies in memory. */
const IPV4 = { struct: 'iphdr', version: 4, etherType: 0x0008, size: 20, protocolAt: 9 };
const IPV6 = { struct: 'ipv6hdr', version: 6, etherType: 0xdd86, size: 40, protocolAt: 6 };
const HEADERS = {
  ip_hdr: IPV4,
  ipv6_hdr: IPV6,
  tcp_hdr: { struct: 'tcphdr', protocol: 6, size: 20 },
  udp_hdr: { struct: 'udphdr', protocol: 17, size: 8 },
};
const UNSET_OFFSET = 0xffff;
/** In the 16 bits at byte 6 of an IPv4 header, as they lie in memory. */
const FRAGMENT_OFFSET_MASK = 0xff1f;

const equals = (term: Term, value: number): Term => operation('eq', term, constant(value));
const all = (...truths: Term[]): Term => truths.reduce((left, right) => operation('both', left, right));

export function headerOf(types: TypeScope, span: SourceSpan, name: keyof typeof HEADERS, skb: Operand): Operand {
  if (recordNameOf(skb) !== 'struct sk_buff') {
    throw new Misfit(skb, `${name}() needs a struct sk_buff *, and this is ${describe(skb)}.`);
  }
  const header = HEADERS[name];
  const [head, tail, etherType, network] = ['head', 'tail', 'protocol', 'network_header'].map(
    (member) => scalarOf(reach(skb, member)).term,
  );
  const ip = operation('add', head, network);
  const isLinear = (offset: Term, size: number): Term => operation('le', plus(offset, size), tail);
  // A packet on its way out gets its IP header before its protocol, and one that has no header yet has an offset of 0.
  const has = (family: typeof IPV4): Term =>
    all(
      operation('either', equals(etherType, family.etherType), equals(etherType, 0)),
      operation('ne', network, constant(0)),
      operation('ne', network, constant(UNSET_OFFSET)),
      isLinear(network, family.size),
      equals(operation('shr', load(ip, 1), constant(4)), family.version),
    );
  const type = pointerTo(decodedType(structNamed(types, header.struct, span)));
  if ('version' in header) return valueAt(span, type, choice(has(header), ip, constant(0)));

  // skb->transport_header is no help: until IP has seen a packet, it points at the IP header.
  const after = (family: typeof IPV4, length: Term, ...conditions: Term[]): Term => {
    const isCarried = equals(load(plus(ip, family.protocolAt), 1), header.protocol);
    const isThere = all(isCarried, ...conditions, isLinear(operation('add', network, length), header.size));
    return choice(isThere, operation('add', ip, length), constant(0));
  };
  const ipv4Length = operation('shl', operation('and', load(ip, 1), constant(15)), constant(2));
  const isFirstFragment = equals(operation('and', load(plus(ip, 6), 2), constant(FRAGMENT_OFFSET_MASK)), 0);
  const isWellFormed = operation('ge', ipv4Length, constant(IPV4.size));
  const inIpv6 = choice(has(IPV6), after(IPV6, constant(IPV6.size)), constant(0));
  return valueAt(span, type, choice(has(IPV4), after(IPV4, ipv4Length, isWellFormed, isFirstFragment), inIpv6));
}
