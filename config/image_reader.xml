<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS for a process that reads another's images. It has only UDP, so frames wait in its own socket, and not in
     the publisher's small shared memory. It needs a net.core.rmem_max of 4 MiB or more. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_socket</transport_id>
      <type>UDPv4</type>
      <receiveBufferSize>16777216</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="image_reader" is_default_profile="true">
    <rtps>
      <!-- A node that starts may miss the others' first reply, and then waits for their next announcement. -->
      <builtin>
        <discovery_config><leaseAnnouncement><sec>1</sec><nanosec>0</nanosec></leaseAnnouncement></discovery_config>
      </builtin>
      <userTransports>
        <transport_id>large_socket</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
