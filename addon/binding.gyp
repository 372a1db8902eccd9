{
  "target_defaults": {
    "cflags": ["-Wall", "-Wextra"]
  },
  "targets": [
    {
      "target_name": "inlinetrace",
      "sources": ["addon.cc", "bpf-object.cc", "events.cc", "features.cc", "uprobe.cc"],
      "include_dirs": ["<!(node -p \"require('node-addon-api').include_dir\")"],
      "defines": ["NAPI_VERSION=8", "NAPI_CPP_EXCEPTIONS", "NODE_ADDON_API_DISABLE_DEPRECATED"],
      "cflags_cc!": ["-fno-exceptions"],
      "cflags!": ["-O3"],
      "cflags": ["-O1", "-fvisibility=hidden"],
      "libraries": ["-lbpf"]
    },
    {
      "target_name": "inlinetrace-launcher",
      "type": "executable",
      "sources": ["launcher.c"]
    },
    {
      "target_name": "inlinetrace-reaper",
      "type": "executable",
      "sources": ["reaper.c"]
    }
  ]
}
