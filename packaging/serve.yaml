# What `inlinetrace serve` counts. After a change:
#   inlinetrace serve --check /etc/inlinetrace/serve.yaml && systemctl reload inlinetrace

# There is no authentication, so keep a wider address behind a firewall or a proxy.
listen: 127.0.0.1:9763

# Where the metadata is, if this machine has none installed.
# btf: https://metadata.example.com

probes:
  - name: fsyncs
    patterns: [vfs_fsync]
    by: [datasync]
    # Percent of all CPUs' time. Past it, the hottest probes are taken out for a while.
    maxOverhead: 5

  # - name: drops
  #   patterns: [kfree_skb_reason]
  #   by: [reason]
  #
  # - name: slow_syncs
  #   patterns: [vfs_fsync_range]
  #   latency: true
  #   by: {task: comm}
  #   maxSeries: 100
