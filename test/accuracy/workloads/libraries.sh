echo 1 > /sys/module/libraries/parameters/run
