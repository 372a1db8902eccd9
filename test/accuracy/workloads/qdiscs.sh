# The rates are too high to hold a packet back, so that the time decides nothing. Short queues make drops.
echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6
ip -batch - <<< 'link add out type dummy
address add 10.0.0.1/24 dev out
link set out up'

# Takes the root's options, then those of each class, then those of the leaves.
classful() {
  {
    echo "qdisc add dev out root handle 1: $1"
    for class in 0 1 2 3 4 5; do
      echo "class add dev out parent 1: classid 1:1$class $2"
      echo "qdisc add dev out parent 1:1$class $3"
      echo "filter add dev out parent 1: protocol ip prio 1 u32 match ip dport 500$class 0xffff flowid 1:1$class"
    done
    echo "class change dev out parent 1: classid 1:12 $2"
    echo 'qdisc replace dev out parent 1:14 pfifo limit 0'
  } | tc -batch -
  "$packets"
  tc -s -batch - > /dev/null <<< 'class show dev out
filter show dev out
qdisc show dev out
filter del dev out parent 1: prio 1
class del dev out classid 1:13
qdisc del dev out root'
}
classful 'htb default 10 r2q 100000' 'htb rate 40gbit burst 1m cburst 1m' sfq
classful 'hfsc default 10' 'hfsc ls m1 30gbit d 1ms m2 20gbit' 'sfq limit 9 headdrop'
classful qfq 'qfq weight 3' 'cake unlimited diffserv4'
ip link del out
sleep 0.5
