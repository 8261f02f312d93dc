<!-- An example in the form that NCCL_TOPO_DUMP_FILE writes: two A100 PCIe cards with NVLink bridges, and a NIC. -->
<system version="1">
  <cpu numaid="0" arch="x86_64">
    <pci busid="0000:10:00.0" class="0x060400" link_speed="16.0 GT/s PCIe" link_width="16">
      <pci busid="0000:12:00.0" class="0x030200" vendor="0x10de" device="0x20b5" link_speed="16.0 GT/s PCIe" link_width="16">
        <gpu dev="0" sm="80" rank="0" gdr="1">
          <nvlink target="0000:13:00.0" count="12" tclass="0x030200"/>
        </gpu>
      </pci>
      <pci busid="0000:13:00.0" class="0x030200" vendor="0x10de" device="0x20b5" link_speed="16.0 GT/s PCIe" link_width="16">
        <gpu dev="1" sm="80" rank="1" gdr="1">
          <nvlink target="0000:12:00.0" count="12" tclass="0x030200"/>
        </gpu>
      </pci>
    </pci>
    <pci busid="0000:20:00.0" class="0x020700" link_speed="8.0 GT/s PCIe" link_width="8">
      <nic>
        <net name="mlx5_0" dev="0" speed="50000" port="1" gdr="1"/>
      </nic>
    </pci>
  </cpu>
</system>
