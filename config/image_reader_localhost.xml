<?xml version="1.0" encoding="UTF-8"?>
<!-- image_reader.xml for discovery on this machine only. There ROS brings shared memory, and a UDP transport whose
     buffer can't be set. So one on loopback takes the port first, and only that is offered to receive on. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>loopback</transport_id>
      <type>UDPv4</type>
      <receiveBufferSize>16777216</receiveBufferSize>
      <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="image_reader" is_default_profile="true">
    <rtps>
      <!-- A node that starts may miss the others' first reply, and then waits for their next announcement. -->
      <builtin>
        <discovery_config><leaseAnnouncement><sec>1</sec><nanosec>0</nanosec></leaseAnnouncement></discovery_config>
      </builtin>
      <defaultUnicastLocatorList>
        <locator><udpv4/></locator>
      </defaultUnicastLocatorList>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>loopback</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
