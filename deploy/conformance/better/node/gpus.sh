# shellcheck shell=bash
# For the cases in which node1 has stand-in GPUs. Their device files lead to no driver, so an open that is allowed fails with ENXIO.
# shellcheck source=deploy/conformance/better/lib.sh
. "$CONFORMANCE/better/lib.sh"

# own_devices: gives node1 a /dev, a /proc/driver and a /sys/class of its own, since the hosts share the machine's.
own_devices() {
  on node1 sh -ec 'mkdir /run/dev; cp -ax /dev/. /run/dev; for d in pts shm; do mount --bind /dev/$d /run/dev/$d; done
    mount --rbind /run/dev /dev; mount -t tmpfs tmpfs /proc/driver; mount -t tmpfs tmpfs /sys/class'
}

# device FILE MINOR: the major number is one of those set aside for local use.
device() { on node1 sh -ec "mkdir -p $(dirname "/dev/$1"); mknod -m 666 /dev/$1 c 60 $2"; }

# nvidia_smi [HOST]: installs the stand-in, which takes its tables from the folder gpus.
nvidia_smi() {
  cp "$CONFORMANCE/programs/nvidia-smi" .
  install -d -m 777 gpus
  install -m 666 /dev/null gpus/calls
  on "${1:-node1}" sh -ec "install nvidia-smi /usr/bin; ln -s $PWD/gpus /usr/bin/nvidia-smi.d"
}

restart() { bed stop "${1:-node1}"; bed start "${1:-node1}"; }

# look.sh prints a variable, and the device files that it may open. hold.sh does so into NAME.out, and waits for the file NAME.stop.
script look.sh <<'SH'
#!/bin/sh
seen="[$(printenv "${1:-CUDA_VISIBLE_DEVICES}")]"
for file in /dev/nvidia[0-9] /dev/nvidia-caps/* /dev/dri/*; do
  if cat "$file" 2>&1 | grep -q 'No such device'; then seen="$seen ${file##*/}"; fi
done
echo "$seen"
SH
script hold.sh <<'SH'
#!/bin/sh
./look.sh "$@" >"$JOB_NAME.out"
until [ -e "$JOB_NAME.stop" ]; do sleep 0.2; done
SH

# hold NAME QSUB_ARGUMENT...: starts hold.sh on node1, and prints its id once it has looked.
hold() { submit -N "$1" -l h=node1 "${@:2}" hold.sh ${VARIABLE:+"$VARIABLE"} && eventually test -s "$1.out"; }

need_filter() { [[ $(on node1 gridiron doctor 2>&1) == *'the kernel keeps a job'* ]] || skip 'needs the device filter'; }
