/* <linux/kfd_ioctl.h> asks for this name, which Debian installs elsewhere. */
#include <libdrm/drm.h>
