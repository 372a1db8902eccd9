echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6
ip -batch - <<< 'link add out type dummy
address add 10.0.0.1/24 dev out
link set out up'
nft -f - <<RULES
table inet work {
  counter seen {}
  set hosts { type ipv4_addr; elements = { $(echo 10.0.0.{3..40},) 10.0.1.1 } }
  set few { type ipv4_addr; size 64; elements = { 10.0.0.2, 127.0.0.3 } }
  set ranges { type inet_service; flags interval; elements = { $(for n in {10..40}; do echo -n "${n}00-${n}50, "; done) 5001-5003 } }
  set pairs { type ipv4_addr . inet_service; flags interval; elements = { 10.0.0.0/30 . 5000-5002, 127.0.0.0/24 . 5004, 10.0.0.4-10.0.0.9 . 1-9999 } }
  set protocols { type inet_proto; elements = { udp, tcp } }
  set learnt { type ipv4_addr . inet_service; flags dynamic; size 100; }
  map routes { type inet_service : verdict; elements = { 5000 : jump marks, 5001 : goto drops, 5002 : accept } }
  chain marks { meta mark set 5; ip ttl set 9; meta mark set meta mark ^ 3; return; }
  chain drops { meta length > 700 counter drop; }
  chain steer { type route hook output priority -150; udp sport 4003 meta mark set 7; }
  chain leaving {
    type filter hook output priority 0; policy accept;
    meta l4proto @protocols counter name seen
    ip daddr @hosts counter
    ip daddr != @few oifname "out" counter
    udp dport @ranges rt mtu > 100 counter
    ip daddr . udp dport @pairs counter
    udp sport != 4002-4005 add @learnt { ip daddr . udp dport }
    ip option lsrr exists drop
    udp dport vmap @routes
  }
  chain arriving { type filter hook input priority 0; iif lo meta skuid 0 counter; ip protocol icmp drop; udp dport { 5003, 5005 } drop; }
}
RULES
"$packets"
"$packets" 127.0.0.0
nft list ruleset > /dev/null
nft -f - <<< 'delete element inet work hosts { 10.0.0.5, 10.0.0.9 }
delete element inet work ranges { 1200-1250 }
delete element inet work pairs { 127.0.0.0/24 . 5004 }
insert rule inet work arriving ip saddr 127.0.0.9 accept
flush set inet work few'
# A transaction that fails is rolled back.
! nft 'add chain inet work late; add element inet work hosts { 10.9.9.9 }; delete chain inet work marks' 2> /dev/null
nft get element inet work ranges '{ 5002 }' > /dev/null
nft flush ruleset
ip link del out
sleep 0.5
