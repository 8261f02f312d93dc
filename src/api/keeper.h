/* A keeper is a process that holds a loaded machine, and forks a worker for each request. Any number of the
 * host's threads may use one at once. Nothing here aborts in the host. */
#ifndef NV_API_KEEPER_H
#define NV_API_KEEPER_H

#include "api/answer.h"

/* Returns once the setup's machine is loaded, or NULL. */
nv_keeper *nv_keeper_create(const nvsim_setup *setup, nv_error *error);
/* Both count the keeper's users, and accept NULL. The last release ends the process. */
nv_keeper *nv_keeper_share(nv_keeper *keeper);
void nv_keeper_release(nv_keeper *keeper);

/* Starts a worker on the request. The worker dies when `lifeline`, a socket, is shut down. On false, errno
 * says why. */
bool nv_keeper_start(const nv_keeper *keeper, const nv_request *request, nv_process *worker, int *lifeline);

#endif
