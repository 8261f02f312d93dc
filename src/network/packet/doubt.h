/* How far a run of trains may be from the same run of packets, judged from what the trains met. */
#ifndef NV_NETWORK_PACKET_DOUBT_H
#define NV_NETWORK_PACKET_DOUBT_H

#include "network/packet/state.h"

/* Notes that a train which came by a channel starts on `next_channel` at `start_ps`. */
static inline void nv_doubt_note_wait(nv_fabric *fabric, const nv_packet *train, uint32_t next_channel,
                                      int64_t start_ps)
{
    nv_output_port *input = &fabric->ports.items[nv_packet_channel(train)];
    input->waiting_byte_ps += (double)train->credit_bytes * (double)(start_ps - train->at_ps);
    input->longest_wait_ps = NV_MAX(input->longest_wait_ps, start_ps - train->at_ps);
    input->fans_out |= input->next_channel != NV_NONE && input->next_channel != next_channel;
    input->next_channel = next_channel;
}

/* Notes a message whose delivery has just been booked. */
void nv_doubt_note_delivery(nv_fabric *fabric, const nv_message_state *message);

/* nv_network_ops.doubt */
nv_doubt nv_doubt_estimate(nv_network *network);

#endif
